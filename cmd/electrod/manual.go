package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"electrod/cmd/electrod/internal/config"
)

// manualCommand makes the man page from the help texts, so that the two cannot
// differ. cobra's own generator would repeat every setting on a page for each command.
func manualCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manual", Short: "Print the man page", Args: cobra.NoArgs, Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), manual(cmd.Root()))
			return err
		},
	}
}

func manual(root *cobra.Command) string {
	var page roff
	page.line(`.TH ELECTROD 1 "" "electrod %s" "User Commands"`, version)
	page.line(".nh\n.ad l\n.SH NAME\nelectrod \\- %s", root.Short)
	page.line(".SH SYNOPSIS\n.B electrod\n.I COMMAND\n[\\fIFLAG\\fR...]")
	page.line(".SH DESCRIPTION\n%s", root.Long)

	page.line(".SH COMMANDS")
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(shared)
	for _, cmd := range root.Commands() {
		if cmd.Hidden || cmd.Name() == "help" {
			continue
		}
		page.line(".SS %s\n%s", cmd.Use, cmp.Or(cmd.Long, cmd.Short+"."))
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if shared.Lookup(flag.Name) == nil && flag.Name != "help" {
				page.line(".TP\n.B \\-\\-%s\n%s", flag.Name, flag.Usage)
			}
		})
		if cmd.Example != "" {
			page.line(".PP\n.EX\n%s\n.EE", cmd.Example)
		}
	}

	page.line(".SH SETTINGS")
	for _, s := range new(config.Config).Settings() {
		if s.Default != "" {
			s.Help += " (default: " + s.Default + ")"
		}
		page.line(".TP\n\\fB%s\\fR, \\fB\\-\\-%s\\fR, \\fB%s\\fR\n%s", s.Key, s.Flag(), s.Env(), s.Help)
	}
	page.line(".SH FILES\n.TP\n.I %s", config.SystemFile)
	page.line(`The settings, unless \fB\-\-config\fR or \fBELECTROD_CONFIG\fR names another file.`)
	page.line(".SH EXIT STATUS\n0 on success, and otherwise 1.")
	return page.String()
}

// roff is a man page's source.
type roff struct{ strings.Builder }

var roffEscaper = strings.NewReplacer(
	`\`, `\e`,
	"-", `\-`,
	"~", `\(ti`,
	"\n\n", "\n.PP\n",
	"\n.", "\n\\&.", // a line that starts with either of these two would be markup
	"\n'", "\n\\&'",
)

// line takes markup, and plain texts to put in it.
func (r *roff) line(markup string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = roffEscaper.Replace(text)
	}
	fmt.Fprintf(&r.Builder, markup+"\n", escaped...)
}
