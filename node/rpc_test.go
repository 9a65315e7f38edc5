package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"electrod/internal/chain"
)

func TestCallHex(t *testing.T) {
	long := strings.Repeat("c0ffee", 50_000) // fills the buffer several times
	for _, c := range []struct{ name, reply, want string }{
		{"short", `{"result":"00ff","error":null,"id":0}`, "00ff"},
		{"long", `{"result":"` + long + `","error":null,"id":0}`, long},
		{"empty", `{"result":"","error":null,"id":0}`, ""},
		{"in btcd's order", `{"jsonrpc":"1.0","result":"00ff","error":null,"id":0}`, "00ff"},
		{"spaced by a proxy", `{ "id": 0, "error": null, "result": "00ff" }`, "00ff"},
	} {
		got, err := replying(t, c.reply).conn.callHex(t.Context(), []byte{7}, "getblock")
		if err != nil || fmt.Sprintf("%x", got) != "07"+c.want {
			t.Errorf("%s: got %.40x and %v", c.name, got, err)
		}
	}

	tooLong := strings.Repeat("00", 2*chain.MaxBlockSize)
	for _, c := range []struct {
		reply string
		fault Fault
		text  string
	}{
		{`{"result":null,"error":{"code":-5,"message":"Block not found"}}`, Refused, "Block not found"},
		{`{"result":null,"error":{"code":-28,"message":"Loading"}}`, WarmingUp, "is starting"},
		{`{"result":null,"error":null}`, BadReply, "no result"},
		{`{"result":"` + long, BadReply, "cut short"},
		{`{"result":"00f"}`, BadReply, "odd length"},
		{`{"result":"00zz"}`, BadReply, "invalid byte"},
		{`{"result":"` + tooLong + `"}`, BadReply, "longer than any block"},
		{`<html>`, BadReply, "getblock"},
	} {
		_, err := replying(t, c.reply).conn.callHex(t.Context(), nil, "getblock")
		wantFault(t, err, c.fault, c.text)
	}
}

func noParams(int) []any { return nil }

func TestBatch(t *testing.T) {
	const first, second = `{"id":0,"result":"a"}`, `{"id":1,"result":"b"}`
	for _, c := range []struct {
		name, reply string
		want        []string
		fault       Fault
	}{
		{"whole", "[" + first + "," + second + "]", []string{"a", "b"}, 0},
		{"one refused", `[{"id":0,"error":{"code":-5,"message":"no"}},` + second + "]", []string{"no", "b"}, 0},
		{"one missing", "[" + first + "]", []string{"a"}, BadReply},
		{"cut short", "[" + first + `,{"id":1,"res`, []string{"a"}, BadReply},
		{"out of order", "[" + second + "," + first + "]", nil, BadReply},
		{"not a list", first, nil, BadReply},
		{"nothing", "", nil, BadReply},
	} {
		var got []string
		err := batch(t.Context(), replying(t, c.reply), "m", 2, noParams, func(_ int, result string, err error) error {
			words, _ := Rejection(err)
			got = append(got, result+words)
			return nil
		})
		if !slices.Equal(got, c.want) || FaultOf(err) != c.fault || (err == nil) != (c.fault == 0) {
			t.Errorf("%s: got %q and %v, want %q and fault %d", c.name, got, err, c.want, c.fault)
		}
	}
}

func TestACallersErrorEndsABatchAndIsNotTheNodes(t *testing.T) {
	c := replying(t, `[{"id":0,"result":1},{"id":1,"result":2}]`)
	errFull := errors.New("the disk is full")
	calls := 0
	err := batch(t.Context(), c, "m", 2, noParams, func(int, int, error) error {
		calls++
		return errFull
	})
	if !errors.Is(err, errFull) || FaultOf(err) != 0 || calls != 1 {
		t.Errorf("got %v, with fault %d, after %d calls", err, FaultOf(err), calls)
	}
}
