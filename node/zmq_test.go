package node

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"electrod/internal/chain"
)

func TestReachable(t *testing.T) {
	for _, c := range []struct{ bound, rpcURL, want string }{
		{"tcp://0.0.0.0:28332", "http://node.example:8332", "tcp://node.example:28332"},
		{"tcp://*:28332", "https://192.0.2.1/path", "tcp://192.0.2.1:28332"},
		{"tcp://[::]:28332", "http://[2001:db8::1]:8332", "tcp://[2001:db8::1]:28332"},
		{"tcp://192.0.2.7:28332", "http://192.0.2.1:8332", "tcp://192.0.2.7:28332"},
		{"tcp://eth0:28332", "http://192.0.2.1:8332", "tcp://eth0:28332"},
		{"ipc:///run/bitcoind/zmq", "http://192.0.2.1:8332", "ipc:///run/bitcoind/zmq"},
		{"tcp://[", "http://192.0.2.1:8332", "tcp://["},
	} {
		got := reachable(c.bound, c.rpcURL)
		if got != c.want {
			t.Errorf("%s beside %s: got %s, want %s", c.bound, c.rpcURL, got, c.want)
		}
	}
}

// The messages are laid out as Bitcoin Core's doc/zmq.md says.
func TestEventStream(t *testing.T) {
	message := func(topic, body, counter string) [][]byte {
		bodyBytes, err := hex.DecodeString(body)
		check(t, err)
		counterBytes, err := hex.DecodeString(counter)
		check(t, err)
		return [][]byte{[]byte(topic), bodyBytes, counterBytes}
	}
	hash := strings.Repeat("00", 31) + "ab" // in display order
	id := chain.TxID{0xab}
	block := func(counter string) [][]byte { return message("sequence", hash+"43", counter) }
	gap := Event{Kind: Gap, Complete: true}
	tip := Event{Kind: TipMoved, Complete: true}

	for _, c := range []struct {
		name     string
		messages [][][]byte
		want     []Event
	}{
		{"the first follows a gap", [][][]byte{block("00000000")}, []Event{gap, tip}},
		{"in order", [][][]byte{block("ff000000"), block("00010000")}, []Event{gap, tip, tip}},
		{"one is lost", [][][]byte{block("05000000"), block("07000000")}, []Event{gap, tip, gap, tip}},
		{"the node restarts", [][][]byte{block("05000000"), block("00000000")}, []Event{gap, tip, gap, tip}},
		{"the counter wraps", [][][]byte{block("ffffffff"), block("00000000")}, []Event{gap, tip, tip}},
		{"a block is disconnected", [][][]byte{message("sequence", hash+"44", "00000000")}, []Event{gap, tip}},
		{
			"a transaction comes and goes",
			[][][]byte{
				message("sequence", hash+"41"+"0201000000000000", "00000000"),
				message("sequence", hash+"52"+"0901000000000000", "01000000"),
			},
			[]Event{gap, {TxAdded, id, 258, true}, {TxRemoved, id, 265, true}},
		},
		{"hashblock", [][][]byte{message("hashblock", hash, "00000000")}, []Event{{Kind: TipMoved}}},
		{"malformed", [][][]byte{nil, block("00000000")[:2], block("00")}, nil},
	} {
		var stream eventStream
		var got []Event
		for _, frames := range c.messages {
			stream.decode(frames, func(e Event) { got = append(got, e) })
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
