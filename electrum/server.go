package electrum

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"electrod/internal/hosts"
)

// protocolVersion is major, minor and patch.
type protocolVersion [3]int

var (
	oldestProtocol = protocolVersion{1, 4}
	lastOf14       = protocolVersion{1, 4, 2}
	version16      = protocolVersion{1, 6}
	version17      = protocolVersion{1, 7}
	newestProtocol = version17
)

func (v protocolVersion) compare(o protocolVersion) int { return slices.Compare(v[:], o[:]) }

func (s *Session) speaks(least protocolVersion) bool { return s.protocol.compare(least) >= 0 }

// String leaves out a zero patch: Electrum would take "1.6.0" to be above its "1.6".
func (v protocolVersion) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]), ".0")
}

func parseProtocol(value gjson.Result) (v protocolVersion, ok bool) {
	parts := strings.SplitN(value.Str, ".", len(v))
	for i, part := range parts {
		number, err := strconv.Atoi(part)
		if err != nil || number < 0 {
			return v, false
		}
		v[i] = number
	}
	return v, true
}

// name starts with "ElectrumX" because Sparrow and Nunchuk send batches only to
// servers they know by name, and ends in the version because Umbrel shows what follows the slash.
func (s *Service) name() string { return "ElectrumX-compatible electrod/" + s.Version }

// handleVersion repeats its first answer, since some clients reuse a socket for another greeting.
func handleVersion(r *Responder, p *params) error {
	if !r.greeted {
		client := p.text(0)
		agreed, err := negotiate(p)
		if err != nil {
			r.Done = p.err == nil
			return err
		}
		r.greeted = true
		r.client = strings.Clone(strings.ToValidUTF8(client[:min(len(client), 100)], ""))
		r.protocol = agreed
		r.pongs.Store(r.speaks(version17))
	}
	return r.out.json([]string{r.name(), r.protocol.String()})
}

// parseProtocolRange reads one version, or a list of the lowest and the highest.
func parseProtocolRange(value gjson.Result) (low, high protocolVersion, ok bool) {
	if value.Type == gjson.Null {
		return oldestProtocol, oldestProtocol, true
	}
	bounds := []gjson.Result{value}
	if value.IsArray() {
		bounds = shortList(value, 2)
	}
	if len(bounds) == 0 {
		return low, high, false
	}
	low, lowOK := parseProtocol(bounds[0])
	high, highOK := parseProtocol(bounds[len(bounds)-1])
	return low, high, lowOK && highOK
}

func negotiate(p *params) (protocolVersion, error) {
	low, high, ok := parseProtocolRange(p.values[1])
	if !ok {
		p.fail(1, `a version such as "1.4", or a list of the lowest and the highest`)
	}
	if p.err != nil {
		return protocolVersion{}, p.err
	}
	agreed := slices.MinFunc([]protocolVersion{high, newestProtocol}, protocolVersion.compare)
	if agreed[1] == 5 && low.compare(lastOf14) <= 0 { // there is no 1.5, which only a client that insists is told
		agreed = lastOf14
	}
	if agreed.compare(low) < 0 || agreed.compare(oldestProtocol) < 0 {
		const format = "unsupported protocol version; this server speaks %s to %s"
		return agreed, newError(codeBadRequest, format, oldestProtocol, newestProtocol)
	}
	return agreed, nil
}

// Features is what server.features tells another server.
func (s *Service) Features() map[string]any {
	features := map[string]any{
		"genesis_hash":   s.Network.GenesisHash(),
		"hash_function":  "sha256",
		"hosts":          s.hostsFor(false),
		"protocol_min":   oldestProtocol.String(),
		"protocol_max":   newestProtocol.String(),
		"pruning":        nil,
		"server_version": s.name(),
	}
	return features
}

// hostsFor keeps a client from linking an onion to the server's other names, unless they are announced together.
func (s *Service) hostsFor(overTor bool) hosts.Hosts {
	settings := s.settings.Load()
	onions, others := hosts.Hosts{}, hosts.Hosts{}
	for name, ports := range settings.Hosts {
		if hosts.IsOnion(name) && !s.Announces {
			onions[name] = ports
		} else {
			others[name] = ports
		}
	}
	if overTor && len(onions) > 0 {
		return onions
	}
	return others
}

func handleFeatures(r *Responder, _ *params) error {
	features := r.Features()
	features["hosts"] = r.hostsFor(r.conn.MayBeTor())
	if offersScans(r) {
		features["silent_payments"] = []int{0}
	}
	if r.speaks(version17) {
		delete(features, "hash_function")
	}
	return r.out.json(features)
}

func handleBanner(r *Responder, _ *params) error {
	return r.out.json(cmp.Or(r.settings.Load().Banner, "electrod "+r.Version+" on "+r.Network.Name))
}
