package main

import (
	"strings"
	"testing"
)

func TestTheManualHasEveryCommandAndEachSettingOnce(t *testing.T) {
	page := mustRun(t, "manual")
	for _, name := range commandNames {
		expectText(t, page, "\n.SS "+name)
	}
	expectText(t, page,
		`\fBnode.cookie_file\fR, \fB\-\-node.cookie\-file\fR, \fBELECTROD_NODE_COOKIE_FILE\fR`,
		"RocksDB included (default: 1GiB)",
		"\n.B \\-\\-blocks\n")
	if strings.Count(page, `\-\-limits.max\-batch`) != 1 {
		t.Error("a setting is missing, or repeated for each command")
	}
	if strings.Contains(page, ".SS manual") {
		t.Error("a hidden command is shown")
	}
}

func TestTextInTheManualIsNeverMarkup(t *testing.T) {
	var page roff
	page.line(".SH %s", "a\\b -c ~d\n.SH e\n'f\n\ng")
	const want = `.SH a\eb \-c \(tid
\&.SH e
\&'f
.PP
g
`
	if page.String() != want {
		t.Errorf("got %q, want %q", page.String(), want)
	}
}
