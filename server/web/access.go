package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/rs/cors"

	"electrod/internal/origins"
)

// Access says who may use the HTTP listener.
type Access struct {
	Hosts    []string     // names it may be reached by, besides localhost and IP addresses; "*" for any
	Password string       // "" for none
	OpenAPI  bool         // /api needs no password
	Origins  origins.List // whose pages may use /api

	Trusted, Proxies []netip.Prefix
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

// refuseOtherSites keeps a web page from reading or posting through the user's
// browser: directly, which shows in Origin, or by pointing its own name at this
// machine, which shows in Host.
func (a Access) refuseOtherSites(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		h.Set("Vary", "Origin") // or a cache would give one page what was allowed to another

		site := r.Header.Get("Sec-Fetch-Site")
		followedALink := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Mode") == "navigate"
		switch {
		case !a.knowsHost(hostName(r.Host)):
			http.Error(w, "electrod does not know itself by this name; add it to http.allowed_hosts", http.StatusForbidden)
		case isAPI(r) && a.Origins.Allows(r.Header.Get("Origin")):
			h.Set("Cross-Origin-Resource-Policy", "cross-origin")
			crossOrigin.ServeHTTP(w, r, next.ServeHTTP)
		case (site == "cross-site" || site == "same-site") && !followedALink:
			http.Error(w, otherSite, http.StatusForbidden)
		case !a.isOwnOrigin(r):
			const cure = "; behind a proxy, have it pass Host on unchanged or send X-Forwarded-Host, " +
				"and add that name to http.allowed_hosts"
			http.Error(w, otherSite+cure, http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

const otherSite = "requests from other web sites are refused, unless they are for /api and in http.allowed_origins"

func isAPI(r *http.Request) bool { return strings.HasPrefix(path.Clean(r.URL.Path), "/api/") }

// crossOrigin answers for an origin that is listed. It lets the page send a password of its own, and not the browser's.
var crossOrigin = cors.New(cors.Options{
	AllowOriginFunc:     func(string) bool { return true },
	AllowedHeaders:      []string{"Authorization", "Content-Type"},
	AllowPrivateNetwork: true,
	MaxAge:              600,
})

// isOwnOrigin is also true of a request that names none. A proxy may have rewritten Host, so the browser's word counts
// too, for a name that electrod knows. Browsers give it only over HTTPS and on loopback.
func (a Access) isOwnOrigin(r *http.Request) bool {
	if r.Header.Get("Origin") == "" {
		return true
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Host == "" {
		return false
	}
	// Another site's page cannot add a header without a preflight, which is refused.
	forwarded := strings.EqualFold(origin.Host, r.Header.Get("X-Forwarded-Host"))
	vouchedFor := forwarded || r.Header.Get("Sec-Fetch-Site") == "same-origin"
	return (vouchedFor && a.knowsHost(hostName(origin.Host))) || strings.EqualFold(origin.Host, r.Host)
}

func (a Access) knowsHost(host string) bool {
	if host == "" || host == "localhost" || net.ParseIP(host) != nil {
		return true
	}
	return slices.Contains(a.Hosts, host) || slices.Contains(a.Hosts, "*")
}

func (a Access) knowsPassword(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(a.Password))
	return a.Password == "" || subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (a Access) requirePassword(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		open := a.OpenAPI && isAPI(r)
		if !open && !a.knowsPassword(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="electrod", charset="UTF-8"`)
			http.Error(w, "give http.password, with any user name", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
