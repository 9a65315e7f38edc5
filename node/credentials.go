package node

import (
	"os"
	"strings"
)

type credentials struct {
	user, password string
	complaint      string // what to say if the node refuses them
}

// readCredentials takes the configured user, or else the first cookie that can be read.
func (e *endpoint) readCredentials() *credentials {
	userKeys := e.setting("user") + " and " + e.setting("password")
	if e.User != "" {
		return &credentials{e.User, e.Password, "check " + userKeys + " against the node's rpcauth or rpcpassword"}
	}
	cure := "set " + e.setting("cookie_file") + " to the node's .cookie, or " + userKeys
	var failures []string
	for _, path := range e.CookieFiles {
		text, err := os.ReadFile(path)
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		user, password, _ := strings.Cut(strings.TrimSpace(string(text)), ":")
		return &credentials{user, password, path + " is not this node's cookie; " + cure}
	}
	return &credentials{complaint: "no cookie could be read (" + strings.Join(failures, "; ") + "); " + cure}
}
