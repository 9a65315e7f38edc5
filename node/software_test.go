package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestRealNodesRunWhatTheirProgramsSay(t *testing.T) {
	t.Parallel()
	bitcoind := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	program, err := rig.FindBitcoind()
	check(t, err)
	for node, command := range map[*rig.Node]*exec.Cmd{
		bitcoind:             exec.Command(program, "-version", "-nosettings", "-datadir="+t.TempDir()),
		rigtest.Btcd(t, nil): exec.Command("go", "tool", "btcd", "--version"),
	} {
		banner, err := command.Output()
		check(t, err)
		got, err := clientOf(t, &node.RPC).Software(t.Context())
		check(t, err)
		named := strings.HasPrefix(string(banner), string(got.Implementation))
		numbered := strings.Contains(string(banner), fmt.Sprintf("%d.%d.%d", got.Major, got.Minor, got.Patch))
		if !named || !numbered || got.TooOld() {
			t.Errorf("got %+v from %.80q", got, banner)
		}
	}
}

func TestSoftware(t *testing.T) {
	for _, c := range []struct {
		info, want string
		tooOld     bool
	}{
		{`{"version":280000,"subversion":"/Satoshi:28.0.0/","warnings":[]}`, "Bitcoin Core 28.0.0", false},
		{`{"version":270200,"subversion":"/Satoshi:27.2.0/","warnings":""}`, "Bitcoin Core 27.2.0", true},
		{`{"version":210100,"subversion":"/Satoshi:0.21.1/"}`, "Bitcoin Core 0.21.1", true},
		{`{"version":300100,"subversion":"/Satoshi:30.1.0(Knots)/"}`, "Bitcoin Core 30.1.0", false},
		{`{"version":270100,"subversion":"/Satoshi:27.1.0/Knots:20240801/"}`, "Bitcoin Knots 27.1.0", true},
		{`{"version":1,"subversion":"\u001b[2J\nok"}`, `an unknown node, "\x1b[2J\nok"`, false},
	} {
		url := startFake(t, results(map[string]string{"getnetworkinfo": c.info}))
		got, err := newClient(t, Options{URL: url}).Software(t.Context())
		if err != nil || got.String() != c.want || got.TooOld() != c.tooOld {
			t.Errorf("%s: got %s (too old: %v) and %v", c.info, got, got.TooOld(), err)
		}
	}
}

func TestAControlCallKeepsThePathAndCredentials(t *testing.T) {
	url := startFake(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		http.Error(w, r.URL.Path+" "+user+":"+password+strings.Repeat(".", 1000), http.StatusBadGateway)
	})
	_, err := newClient(t, Options{URL: url + "/behind/a/proxy", User: "me"}).Software(t.Context())
	wantFault(t, err, BadReply, "/behind/a/proxy me:.")
	if len(err.Error()) > 400 {
		t.Errorf("the error holds the whole reply: %v", err)
	}
}

func TestAControlCallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := newClient(t, Options{URL: hanging(t, cancel)}).Software(ctx)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
