package status_test

import (
	"testing"

	"electrod/internal/status"
)

func TestTheConnectionStringIsOneThatAWalletCanReach(t *testing.T) {
	here := status.Asker{Host: "127.0.0.1", SameMachine: true}
	byName := status.Asker{Host: "node.local"}
	overTor := status.Asker{Host: "page.onion"}
	phones := status.Listen{TCP: "127.0.0.1:1", TLS: "0.0.0.0:2"}
	onion := status.Listen{TCP: ":1", Public: []string{"wallets.onion:3:t"}}
	for _, c := range []struct {
		listen status.Listen
		asker  status.Asker
		want   string
	}{
		{status.Listen{}, here, ""},
		{status.Listen{TCP: "127.0.0.1:1", TLS: "127.0.0.1:2"}, here, "127.0.0.1:2:s"},
		{status.Listen{TCP: "[::]:1", TLS: "127.0.0.1:2"}, here, "192.168.1.7:1:t"},
		{phones, here, "192.168.1.7:2:s"},
		{phones, byName, "node.local:2:s"},
		{phones, status.Asker{Host: "localhost"}, "localhost:2:s"},
		{onion, byName, "node.local:1:t"},
		{onion, overTor, "wallets.onion:3:t"},
		{status.Listen{TLS: ":2", Public: []string{"wallets.onion:3:t", "example.org:4:s"}}, here, "example.org:4:s"},
	} {
		got := c.listen.ConnectFor(c.asker, func() string { return "192.168.1.7" })
		if got != c.want {
			t.Errorf("%+v for %+v: got %q, want %q", c.listen, c.asker, got, c.want)
		}
	}
}
