package electrum

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// protocolVersion is major, minor and patch.
type protocolVersion [3]int

var (
	oldestProtocol = protocolVersion{1, 4}
	newestProtocol = protocolVersion{1, 6}
)

func (v protocolVersion) compare(o protocolVersion) int { return slices.Compare(v[:], o[:]) }

// String leaves out a zero patch: Electrum would take "1.6.0" to be above its "1.6".
func (v protocolVersion) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]), ".0")
}

func parseProtocol(value gjson.Result) (v protocolVersion, ok bool) {
	parts := strings.SplitN(value.Str, ".", len(v))
	for i, part := range parts {
		var err error
		if v[i], err = strconv.Atoi(part); err != nil || v[i] < 0 {
			return v, false
		}
	}
	return v, true
}

// name starts with "ElectrumX" because Sparrow and Nunchuk send batches only to
// servers they know by name, and ends in the version because Umbrel shows what follows the slash.
func (s *Service) name() string { return "ElectrumX-compatible electrod/" + s.Version }

// version repeats its first answer, since some clients reuse a socket for another greeting.
func (t *Responder) version(p *params) error {
	if !t.greeted {
		client := p.text(0)
		agreed, err := negotiate(p)
		if err != nil {
			t.Done = p.err == nil
			return err
		}
		t.greeted, t.client, t.protocol = true, strings.Clone(client[:min(len(client), 100)]), agreed
	}
	return t.out.json([]string{t.name(), t.protocol.String()})
}

func negotiate(p *params) (protocolVersion, error) {
	low, high, ok := oldestProtocol, oldestProtocol, true
	if p.has(1) {
		bounds := p.values[1].Array() // a lone string is a list of one
		if ok = len(bounds) == 1 || len(bounds) == 2; ok {
			var lowOK, highOK bool
			low, lowOK = parseProtocol(bounds[0])
			high, highOK = parseProtocol(bounds[len(bounds)-1])
			ok = lowOK && highOK
		}
	}
	if !ok {
		p.fail(1, `a version such as "1.4", or a list of the lowest and the highest`)
	}
	agreed := slices.MinFunc([]protocolVersion{high, newestProtocol}, protocolVersion.compare)
	if p.err == nil && (agreed.compare(low) < 0 || agreed.compare(oldestProtocol) < 0) {
		return agreed, newError(codeBadRequest, "unsupported protocol version; this server speaks %s to %s", oldestProtocol, newestProtocol)
	}
	return agreed, p.err
}

func (t *Responder) features(*params) error {
	return t.out.json(map[string]any{
		"genesis_hash":   t.Network.GenesisHash(),
		"hash_function":  "sha256",
		"hosts":          struct{}{}, // for peer discovery, which electrod takes no part in
		"protocol_min":   oldestProtocol.String(),
		"protocol_max":   newestProtocol.String(),
		"pruning":        nil,
		"server_version": t.name(),
	})
}

func (t *Responder) banner(*params) error {
	return t.out.json(cmp.Or(t.Banner, "electrod "+t.Version+" on "+t.Network.Name))
}
