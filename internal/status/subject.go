package status

import "fmt"

// Subject is what a check is about. A later finding on a subject replaces an earlier one.
type Subject string

func (s Subject) finding(severity Severity, format string, args ...any) Finding {
	return Finding{Subject: s, Severity: severity, Text: fmt.Sprintf(format, args...)}
}

// Fine makes a finding of that severity.
func (s Subject) Fine(format string, args ...any) Finding { return s.finding(Fine, format, args...) }

// Advise makes a finding that is Advice.
func (s Subject) Advise(format string, args ...any) Finding {
	return s.finding(Advice, format, args...)
}

// Warn makes a finding that is a Warning.
func (s Subject) Warn(format string, args ...any) Finding { return s.finding(Warning, format, args...) }

// Fail makes a finding that is a Failure.
func (s Subject) Fail(err error) Finding { return s.finding(Failure, "%v", err) }

// WarnIf makes a finding that is a Warning or Fine.
func (s Subject) WarnIf(condition bool, text string) Finding {
	if condition {
		return s.Warn("%s", text)
	}
	return s.Fine("")
}
