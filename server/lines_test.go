package server

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"electrod/internal/size"
)

// readAll returns the lines up to the first error that ends the input.
// "!" stands for one that is too long, and "?" for one that there is no memory for.
func readAll(r lineReader) (lines []string, err error) {
	for err == nil {
		var l line
		l, err = r.next()
		r.client.Return(l.charged)
		switch {
		case errors.Is(l.refusal, errLineTooLong):
			lines = append(lines, "!")
		case errors.Is(l.refusal, size.ErrNeverFits):
			lines = append(lines, "?")
		case len(l.text) > 0:
			lines = append(lines, string(l.text))
		}
	}
	return lines, err
}

func TestLineReading(t *testing.T) {
	const memory = 32 * size.KiB
	line := func(length int) string { return strings.Repeat("x", length-1) + "\n" }
	for _, c := range []struct {
		name    string
		maxLine size.Bytes
		input   string
		want    []string
		ends    error
	}{
		{"short lines", 100, "a\n\nb\r\n", []string{"a\n", "\n", "b\r\n"}, io.EOF},
		{"no last line end", 100, "a\nb", []string{"a\n", "b"}, io.EOF},
		{"a limit below the buffer", 100, line(100) + line(101) + "a\n", []string{line(100), "!", "a\n"}, io.EOF},
		{"around the buffer", 9000, line(2048) + line(2049), []string{line(2048), line(2049)}, io.EOF},
		{"a limit above the buffer", 9000, line(9000) + line(9001) + "a\n", []string{line(9000), "!", "a\n"}, io.EOF},
		{"long, with no line end", 9000, line(5000)[:4999], []string{line(5000)[:4999]}, io.EOF},
		{"too long costs no memory", 9000, line(1_000_000) + "a\n", []string{"!", "a\n"}, io.EOF},
		{"too long, with no line end", 100, "a\n" + line(5000)[:4999], []string{"a\n", "!"}, io.EOF},
		{"more than the memory", size.MiB, "a\n" + line(40_000) + "b\n", []string{"a\n", "?", "b\n"}, io.EOF},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, input := range []io.Reader{strings.NewReader(c.input), iotest.OneByteReader(strings.NewReader(c.input))} {
				conn, _ := newTestServer(memory).connect(t)
				got, err := readAll(newLineReader(input, c.maxLine, conn.Client))
				if !slices.Equal(got, c.want) || !errors.Is(err, c.ends) {
					t.Errorf("got %.20q and %v, want %.20q and %v", got, err, c.want, c.ends)
				}
				if conn.Take(memory*7/8) != nil {
					t.Error("memory was not given back")
				}
			}
		})
	}
}
