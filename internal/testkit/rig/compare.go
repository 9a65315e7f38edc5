package rig

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
)

// Tip is the result of blockchain.headers.subscribe.
type Tip struct {
	Height int    `json:"height"`
	Hex    string `json:"hex"`
}

// TipOf is the tip that a server must report for m.
func TipOf(m *model.Model) Tip { return Tip{m.Height(), hex.EncodeToString(chaingen.Bytes(m.Tip()))} }

// Survey asks for the tip and for everything about the scripts, in one batch.
func (c *Client) Survey(scripts []string) (tip Tip, answers []model.Answers, err error) {
	answers = make([]model.Answers, len(scripts))
	requests := []Request{{"blockchain.headers.subscribe", nil, &tip}}
	for i, script := range scripts {
		a, params := &answers[i], []any{script}
		requests = append(requests,
			Request{"blockchain.scripthash.get_history", params, &a.History}, Request{"blockchain.scripthash.subscribe", params, &a.Status},
			Request{"blockchain.scripthash.get_balance", params, &a.Balance}, Request{"blockchain.scripthash.listunspent", params, &a.Unspent})
	}
	err = c.Batch(requests)
	for i := range answers {
		answers[i].Normalise()
	}
	return tip, answers, err
}

// Compare returns the first way in which the server differs from m, for every
// script in m and any others given.
func (c *Client) Compare(m *model.Model, others ...string) error {
	for scripts := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(append(m.Scripts(), others...)))), 2000) {
		tip, answers, err := c.Survey(scripts)
		if err != nil {
			return err
		}
		if tip != TipOf(m) {
			return fmt.Errorf("the tip is %v, want %v", tip, TipOf(m))
		}
		if err := Differs(m, scripts, answers); err != nil {
			return err
		}
	}
	return nil
}

// Differs describes the first of a survey's answers that is not m's.
func Differs(m *model.Model, scripts []string, answers []model.Answers) error {
	for i, script := range scripts {
		if want := m.Answers(script); !reflect.DeepEqual(answers[i], want) {
			gotText, _ := json.Marshal(answers[i]) // plain data
			wantText, _ := json.Marshal(want)
			same := 0
			for same < min(len(gotText), len(wantText)) && gotText[same] == wantText[same] {
				same++
			}
			from := max(0, same-200)
			return fmt.Errorf("script %s, from byte %d:\n got %.600s\nwant %.600s", script, from, gotText[from:], wantText[from:])
		}
	}
	return nil
}
