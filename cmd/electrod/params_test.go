package main

import (
	"encoding/json"
	"strings"
	"testing"

	"electrod/internal/testkit/rigtest"
)

func TestParametersAreJSONOnlyWhereThatIsMeant(t *testing.T) {
	allDigits := strings.Repeat("1", 64)
	likeAnExponent := "1e" + strings.Repeat("1", 62)
	for arg, want := range map[string]string{
		"170":                    `170`,
		"-1":                     `-1`,
		"true":                   `true`,
		"null":                   `null`,
		`["0100000001","02000"]`: `["0100000001","02000"]`,
		`{"verbose":true}`:       `{"verbose":true}`,
		`"1.4"`:                  `"1.4"`,
		"economical":             `"economical"`,
		"[1,":                    `"[1,"`,
		"":                       `""`,
		allDigits:                `"` + allDigits + `"`,
		likeAnExponent:           `"` + likeAnExponent + `"`,
	} {
		got, err := json.Marshal(parseParams([]string{arg}))
		rigtest.Check(t, err)
		if string(got) != "["+want+"]" {
			t.Errorf("%q: got %s, want [%s]", arg, got, want)
		}
	}
}
