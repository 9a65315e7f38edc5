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
		a := &answers[i]
		params := []any{script}
		requests = append(requests,
			Request{"blockchain.scripthash.get_history", params, &a.History},
			Request{"blockchain.scripthash.subscribe", params, &a.Status},
			Request{"blockchain.scripthash.get_balance", params, &a.Balance},
			Request{"blockchain.scripthash.listunspent", params, &a.Unspent})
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
	all := append(m.Scripts(), others...)
	slices.Sort(all)
	all = slices.Compact(all)
	for scripts := range slices.Chunk(all, 2000) {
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
		want := m.Answers(script)
		if !reflect.DeepEqual(answers[i], want) {
			return fmt.Errorf("script %s, %s", script, firstDifference(answers[i], want))
		}
	}
	return nil
}

func firstDifference(got, want model.Answers) string {
	gotText, _ := json.Marshal(got) // plain data
	wantText, _ := json.Marshal(want)
	same := 0
	for same < min(len(gotText), len(wantText)) && gotText[same] == wantText[same] {
		same++
	}
	from := max(0, same-200)
	return fmt.Sprintf("from byte %d:\n got %.600s\nwant %.600s", from, gotText[from:], wantText[from:])
}
