package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Access says who may use the HTTP listener.
type Access struct {
	Hosts    []string // names it may be reached by, besides localhost and IP addresses; "*" for any
	Password string   // "" for none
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

		switch {
		case !a.knowsName(hostName(r.Host)):
			http.Error(w, "electrod does not know itself by this name; add it to http.allowed_hosts", http.StatusForbidden)
		case a.isFromOtherSite(r):
			http.Error(w, otherSite, http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

const otherSite = "requests from other web sites are refused; " +
	"behind a proxy, have it pass the Host header on, and add that name to http.allowed_hosts"

func (a Access) knowsName(host string) bool {
	return host == "" || host == "localhost" || net.ParseIP(host) != nil || slices.Contains(a.Hosts, host)
}

func (a Access) isFromOtherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	followedALink := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Mode") == "navigate"
	if (site == "cross-site" || site == "same-site") && !followedALink {
		return true
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil {
		return true
	}
	if *origin == (url.URL{}) || strings.EqualFold(origin.Host, r.Host) {
		return false
	}
	// A proxy may have changed Host. The browser's word then counts, for a page under a name that is ours.
	name := hostName(origin.Host)
	return site != "same-origin" || name == "" || !a.knowsName(name)
}

func (a Access) knowsPassword(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(a.Password))
	return a.Password == "" || subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (a Access) requirePassword(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.knowsPassword(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="electrod", charset="UTF-8"`)
			http.Error(w, "give http.password, with any user name", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
