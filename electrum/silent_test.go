package electrum

import (
	"fmt"
	"strings"
	"testing"

	"electrod/internal/caller"
	"electrod/internal/testkit/sender"
	"electrod/query/querytest"
	"electrod/query/scan"
)

type placedConn struct {
	testConn
	private, trusted bool
}

func (c *placedConn) Private() bool         { return c.private }
func (c *placedConn) Caller() caller.Caller { return caller.Caller{Trusted: c.trusted} }

func TestWhoMayScanAndWithWhat(t *testing.T) {
	f := newFixture(t, querytest.Chain()[:1])
	keys := sender.NewReceiver("us").Params()
	scanKey, spend := keys[0].(string), keys[1].(string)
	good := fmt.Sprintf("%q,%q", scanKey, spend)
	const passes = `"address":"sprt1q`
	for _, c := range []struct {
		scanners         Scanners
		private, trusted bool
		params, want     string
	}{
		{NoClients, true, true, good, "index.silent_payments"},
		{TrustedClients, true, true, good, passes},
		{TrustedClients, true, false, good, "limits.trusted"},
		{TrustedClients, false, true, good, "connect with TLS"},
		{AllClients, true, false, good, passes},
		{AllClients, false, false, good, "connect with TLS"},
		{AllClients, true, true, strings.ToUpper(good), passes},
		{AllClients, true, true, fmt.Sprintf("%q,%q", spend, scanKey), "scan_private_key must be 64 hexadecimal digits"},
		{AllClients, true, true, fmt.Sprintf("%q,%q", scanKey, scanKey), "spend_public_key must be 66 hexadecimal digits"},
		{AllClients, true, true, fmt.Sprintf("%q,%q", scanKey, "05"+scanKey), "not a compressed public key"},
		{AllClients, true, true, fmt.Sprintf("%q,%q", strings.Repeat("f", 64), spend), "not a private key"},
		{AllClients, true, true, good + `,"` + scanKey + `"`, "start must be"},
		{AllClients, true, true, good + `,"2-1"`, "start must be"},
		{AllClients, true, true, good + `,-1`, "start must be"},
		{AllClients, true, true, good + `,0,[10,9,8,7,6,5,4,3,2,1,1]`, `"labels":[0,1,2,3,4,5,6,7,8,9,10]`},
		{AllClients, true, true, good + `,0,[11,10,9,8,7,6,5,4,3,2,1]`, "too many labels"},
		{AllClients, true, true, good + `,0,[-1]`, "labels must be"},
		{AllClients, true, true, good + `,0,1`, "labels must be"},
	} {
		f.service.Scanners = c.scanners
		f.service.Scans = scan.NewService()
		session := f.service.NewSession(&placedConn{private: c.private, trusted: c.trusted})
		reply := ask(session, `{"id":1,"method":"blockchain.silentpayments.subscribe","params":[`+c.params+`]}`)
		offered := strings.Contains(ask(session, `{"id":1,"method":"server.features"}`), "silent_payments")
		session.Close()
		if c.params == good && offered != (c.want == passes) {
			t.Errorf("%+v: a scan is offered: %t", c, offered)
		}
		if !strings.Contains(reply, c.want) || strings.Contains(reply, scanKey) {
			t.Errorf("%+v: got %s", c, reply)
		}
	}
}
