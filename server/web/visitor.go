package web

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"electrod/server/limits"
)

// remoteOf says where a request comes from. A proxy's own address never makes its visitors trusted.
func (a Access) remoteOf(r *http.Request) limits.Remote {
	remote := limits.RemoteOfRequest(r.Context())
	visitors := forwardedFor(r)
	switch {
	case !a.isProxied(r):
	case len(visitors) == 0:
		remote.MayTrust = false
	case limits.Within(a.Proxies, remote.Addr.Addr()):
		visitor := visitors[len(visitors)-1] // the others are the visitor's own word
		remote.Addr = netip.AddrPortFrom(visitor, remote.Addr.Port())
		remote.MayTrust = remote.MayTrust && visitor.IsValid()
	default: // the word of a proxy that is not listed can only take trust away
		isStranger := func(visitor netip.Addr) bool { return !limits.Within(a.Trusted, visitor) }
		remote.MayTrust = remote.MayTrust && !slices.ContainsFunc(visitors, isStranger)
	}
	origin := r.Header.Get("Origin")
	if !a.Origins.Names(origin) && !a.isOwnOrigin(r) {
		remote.MayTrust = false
	}
	return remote
}

var proxyHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

func (a Access) isProxied(r *http.Request) bool {
	isSent := func(name string) bool { return r.Header.Get(name) != "" }
	peer := limits.RemoteOfRequest(r.Context()).Addr.Addr()
	return limits.Within(a.Proxies, peer) || slices.ContainsFunc(proxyHeaders, isSent)
}

// forwardedFor lists the addresses of X-Forwarded-For. One that cannot be read is zero.
func forwardedFor(r *http.Request) (visitors []netip.Addr) {
	for _, line := range r.Header.Values("X-Forwarded-For") {
		for text := range strings.SplitSeq(line, ",") {
			visitor, _ := netip.ParseAddr(strings.TrimSpace(text))
			visitors = append(visitors, visitor.Unmap().WithZone(""))
		}
	}
	return visitors
}

// role says how much of the status a request may see.
type role int

const (
	stranger role = iota // nothing
	trusted              // all but the clients' addresses
	operator
)

// roleOf goes by the password, if there is one. Otherwise the operator is whoever is on this machine.
func (a Access) roleOf(r *http.Request) role {
	if a.Password != "" {
		if a.knowsPassword(r) {
			return operator
		}
		return stranger
	}
	remote := a.remoteOf(r)
	ip := remote.Addr.Addr()
	isTrusted := limits.Within(a.Trusted, ip)
	own, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	onThisMachine := ip == limits.AddrPortOf(own).Addr() || (ip.IsLoopback() && isTrusted)
	switch {
	case !remote.MayTrust:
		return stranger
	case onThisMachine && !a.isProxied(r):
		return operator
	case isTrusted:
		return trusted
	}
	return stranger
}

func (a Access) refuseStrangers(next http.HandlerFunc) http.HandlerFunc {
	const refusal = "the status is shown only on electrod's own machine and to limits.trusted; " +
		"set http.password to see it from elsewhere"
	return func(w http.ResponseWriter, r *http.Request) {
		if a.roleOf(r) == stranger {
			http.Error(w, refusal, http.StatusForbidden)
			return
		}
		next(w, r)
	}
}
