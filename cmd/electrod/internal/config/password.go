package config

import (
	"fmt"
	"regexp"
	"strings"
)

// password drops a final line end, which `echo` leaves in a secret, and Windows in a file of variables.
func password(field *string) parser {
	return asWritten(into(field, func(text string) (string, error) { return strings.TrimRight(text, "\r\n"), nil }))
}

// readPassword fills in a table's password from its password_file, if it has one.
func readPassword(table string, password *string, file string) error {
	if file == "" {
		return nil
	}
	if *password != "" {
		return fmt.Errorf("set %[1]s.password or %[1]s.password_file, not both", table)
	}
	text, err := readText(file)
	if err != nil {
		return fmt.Errorf("%s.password_file: %w", table, err)
	}
	*password = strings.TrimRight(string(text), "\r\n")
	if *password == "" {
		return fmt.Errorf("%s.password_file: %s is empty", table, file)
	}
	return nil
}

// Shapes of what gets pasted along with a password, or in its place.
var (
	rpcauthHash  = regexp.MustCompile(`[0-9a-f]{16,}\$[0-9a-f]{64}\s*$`)
	settingsLine = regexp.MustCompile(`^\s*(rpc)?(user|password)\s*=`)
	inQuotes     = regexp.MustCompile(`(?s)^["'“‘].*["'”’]$`)
	unexpanded   = regexp.MustCompile(`^\$(\{\w+\}|\(.+\)|[A-Z_]+)$`)
)

// oddity says what in a secret looks like a slip, without repeating any of it, or returns "".
// Any of them may be meant, so none is corrected.
func oddity(secret string) string {
	_, invisible := firstInvisible(secret)
	switch {
	case rpcauthHash.MatchString(secret):
		return "is the hash from an rpcauth line; give the password that rpcauth.py printed below that line"
	case strings.ContainsAny(secret, "\n\r\t\b\f"):
		return "holds a line break or a tab; a file must hold it alone, and a backslash needs single quotes in TOML"
	case settingsLine.MatchString(secret):
		return "is a whole line of settings; give only what follows the ="
	case inQuotes.MatchString(secret):
		return "is in quotes, which count as part of it in a password file and in Docker's --env-file"
	case strings.TrimSpace(secret) != secret:
		return "starts or ends with a space, which counts as part of it"
	case invisible:
		return "holds an invisible character; type it again"
	case unexpanded.MatchString(secret):
		return "looks like the name of a variable, which electrod does not expand"
	}
	return ""
}

// CredentialsHint says what looks wrong with node.user and node.password, for when the node has refused them.
// It returns "" if nothing does.
func (c *Config) CredentialsHint() string {
	const cookieUser = "__cookie__"
	user := c.Node.User
	secret := c.Node.Password
	switch {
	case user == "":
		return ""
	case user == cookieUser, strings.HasPrefix(secret, cookieUser+":"):
		return "a cookie changes whenever the node starts; name its file in node.cookie_file, and give no user or password"
	case strings.Contains(user, ":"):
		return "node.user holds a colon; what follows it belongs in node.password"
	case oddity(user) != "":
		return "node.user " + oddity(user)
	case oddity(secret) != "":
		return "node.password " + oddity(secret)
	case strings.HasPrefix(secret, user+":"):
		return "node.password starts with the user's name; give only what follows the colon"
	}
	return ""
}
