package electrum

// The methods in this file are Frigate's, for silent payments. No error, and no log, may hold their parameters.

import (
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"

	"electrod/internal/caller"
	"electrod/internal/chain"
	"electrod/internal/silent"
	"electrod/internal/size"
	"electrod/query"
	"electrod/query/scan"
)

// Scanners says which clients may scan for silent payments.
type Scanners int

// The choices.
const (
	NoClients Scanners = iota
	TrustedClients
	AllClients
)

const (
	maxScans = 100
	// scanCost is a scan's goroutine, the rows of its step, and the payments that wait for the client.
	scanCost = 512 * size.KiB
)

func checkMayScan(r *Responder) error {
	switch {
	case r.Scanners == NoClients:
		return newError(jsonrpc2.CodeMethodNotFound, "silent payments are off; the server's operator can set "+
			"index.silent_payments")
	case !r.conn.Private():
		return newError(codeBadRequest, "a scan key must not cross the network in plain text; connect with TLS")
	case r.Scanners == TrustedClients && !r.who.Trusted:
		return newError(codeBadRequest, "only trusted clients may scan for silent payments; "+
			"the server's operator can add you to limits.trusted")
	}
	return nil
}

// offersScans reports whether a scan would be taken. A wallet sends its scan key wherever one is offered.
func offersScans(r *Responder) bool {
	if checkMayScan(r) != nil {
		return false
	}
	problem := r.Scans.Problem()
	return problem == nil || !problem.Permanent
}

// hexInto reads a parameter of exactly the length of dst.
func (p *params) hexInto(i int, dst []byte) {
	text := []byte(p.text(i))
	defer clear(text)
	if len(text) == hex.EncodedLen(len(dst)) {
		if _, err := hex.Decode(dst, text); err == nil {
			return
		}
	}
	p.fail(i, strconv.Itoa(hex.EncodedLen(len(dst)))+" hexadecimal digits")
}

func (p *params) wallet(labels []silent.Label) *silent.Wallet {
	var scanKey [32]byte
	defer clear(scanKey[:])
	var spendKey silent.PublicKey
	p.hexInto(0, scanKey[:])
	p.hexInto(1, spendKey[:])
	if p.err != nil {
		return nil
	}
	wallet, err := silent.NewWallet(&scanKey, &spendKey, labels)
	if err != nil {
		p.err = invalidParams("%v", err)
	}
	return wallet
}

func (p *params) labels(i int) (labels []silent.Label) {
	if !p.has(i) || (p.values[i].IsArray() && !p.values[i].Get("0").Exists()) {
		return nil
	}
	items := shortList(p.values[i], silent.MaxLabels+1)
	for _, item := range items {
		label, err := strconv.ParseUint(item.Raw, 10, 32)
		if err != nil {
			items = nil
		}
		labels = append(labels, silent.Label(label))
	}
	if items == nil {
		p.fail(i, "a list of at most 10 positive integers")
	}
	return labels
}

// scanRange reads a height, a Unix time, or "FROM-TO".
func scanRange(r *Responder, p *params, i int) (first, last chain.Height, err error) {
	const leastTime = 500_000_000
	value := p.values[i]
	last = query.ThroughMempool
	switch {
	case value.Type == gjson.String:
		from, to, _ := strings.Cut(value.Str, "-")
		low, lowErr := strconv.ParseUint(strings.TrimSpace(from), 10, 30)
		high, highErr := strconv.ParseUint(strings.TrimSpace(to), 10, 30)
		if lowErr != nil || highErr != nil || low > high {
			p.fail(i, `a height, a time, or a range of heights such as "800000-800100"`)
		}
		first, last = chain.Height(low), chain.Height(high)
	case value.Num > leastTime:
		first, err = scan.HeightAt(r.view, time.Unix(int64(min(value.Num, math.MaxUint32)), 0))
	default:
		first = p.height(i)
	}
	return min(max(first, r.Network.TaprootHeight()), r.view.Tip().Height), last, errors.Join(err, p.err)
}

func handleSubscribeSilent(r *Responder, p *params) error {
	if err := checkMayScan(r); err != nil {
		return err
	}
	if err := r.Scans.NeedTweaks(r.view); err != nil {
		return err
	}
	first, last, err := scanRange(r, p, 2)
	if err != nil {
		return err
	}
	wallet := p.wallet(p.labels(3))
	if p.err != nil {
		return p.err
	}
	s := &scanner{wallet: wallet, live: last == query.ThroughMempool}
	s.subscription = scanSubscription{wallet.Address(r.Network), wallet.Labels(), first}
	if err := admitScanner(r, s, last); err != nil {
		wallet.Wipe()
		return err
	}
	r.actsAs(caller.Polling)
	s.start(r.Session)
	return nil
}

// admitScanner writes the reply, and has s take the place of any earlier scanner of its address.
func admitScanner(r *Responder, s *scanner, last chain.Height) (err error) {
	earlier := r.scanners[s.subscription.Address]
	if earlier != nil {
		s.subscription.Start = min(s.subscription.Start, earlier.subscription.Start)
	}
	s.scan, err = r.Scans.NewScan(r.view, s.wallet, s.subscription.Start, last)
	if err != nil {
		return err
	}
	if err := errors.Join(r.out.json(s.subscription), r.checkSize()); err != nil {
		return err
	}
	switch {
	case earlier != nil:
		earlier.stop()
	case len(r.scanners) == maxScans:
		return invalidParams("subscription limit exceeded (%d)", maxScans)
	case !r.conn.Keep(scanCost):
		return errNoSubscriptions
	case r.scanners == nil:
		r.scanners = map[string]*scanner{}
	}
	r.scanners[s.subscription.Address] = s
	return nil
}

func handleUnsubscribeSilent(r *Responder, p *params) error {
	if err := checkMayScan(r); err != nil {
		return err
	}
	wallet := p.wallet(nil)
	if p.err != nil {
		return p.err
	}
	defer wallet.Wipe()
	address := wallet.Address(r.Network)
	if s := r.scanners[address]; s != nil {
		s.stop()
		delete(r.scanners, address)
		r.conn.Forget(scanCost)
	}
	return r.out.json(address)
}
