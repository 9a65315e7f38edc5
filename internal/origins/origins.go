// Package origins says which web sites' pages may use electrod through a visitor's browser.
package origins

import (
	"slices"
	"strings"
)

// List has origins as browsers send them, in lower case. "*" stands for any.
type List []string

// Allows takes the value of an Origin header.
func (l List) Allows(origin string) bool {
	return l.Names(origin) || (origin != "" && slices.Contains(l, "*"))
}

// Names is Allows without "*". A page that only that lets in could be anybody's, and so is a stranger.
func (l List) Names(origin string) bool {
	return origin != "*" && slices.Contains(l, strings.ToLower(origin))
}
