package electrum

import (
	"cmp"
	"encoding/hex"
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"electrod/internal/chain"
)

const maxParams = 4

// params are a call's arguments, whether given by position or by name. The
// readers remember the first error, so a method reads all and then checks once.
type params struct {
	method *method
	values [maxParams]gjson.Result
	err    error
}

// otherNames are what ElectrumX calls some parameters.
var otherNames = map[string]string{"spk": "scriptpubkey"}

// bind treats null as absent.
func (p *params) bind(m *method, given gjson.Result) {
	*p = params{method: m}
	if given.Type == gjson.JSON {
		position := 0
		given.ForEach(func(key, value gjson.Result) bool {
			i := position
			position++
			if key.Type == gjson.String {
				i = slices.Index(m.params, cmp.Or(otherNames[key.Str], key.Str))
			}
			if i >= 0 && i < len(m.params) {
				p.values[i] = value
			} else if !m.ignoresExtra {
				p.err = invalidParams("unexpected parameter; this method takes %v", m.params)
			}
			return p.err == nil
		})
	}
	for i := range m.required {
		if !p.has(i) {
			p.fail(i, "given")
		}
	}
}

func (p *params) has(i int) bool { return p.values[i].Type != gjson.Null }

func (p *params) fail(i int, want string) {
	if p.err == nil {
		p.err = invalidParams("%s must be %s", p.method.params[i], want)
	}
}

func (p *params) text(i int) string {
	if p.has(i) && p.values[i].Type != gjson.String {
		p.fail(i, "a string")
	}
	return p.values[i].Str
}

// count reads a non-negative integer, which is 0 if absent. One too large for
// any chain is lowered to the largest height.
func (p *params) count(i int) int {
	v := p.values[i]
	if p.has(i) && (v.Type != gjson.Number || v.Num < 0 || v.Num != math.Trunc(v.Num)) {
		p.fail(i, "a non-negative integer")
		return 0
	}
	return int(min(v.Num, math.MaxInt32-1))
}

func (p *params) height(i int) chain.Height { return chain.Height(p.count(i)) }

// flag takes 0 and 1 too, as the node's RPC does.
func (p *params) flag(i int) bool {
	switch p.values[i].Raw {
	case "true", "1":
		return true
	case "false", "0", "null", "":
	default:
		p.fail(i, "true or false")
	}
	return false
}

func hashParam[H ~[32]byte](p *params, i int) H {
	hash, err := chain.ParseHash[H](p.values[i].Str)
	if err != nil {
		p.fail(i, "a string of 64 hexadecimal digits")
	}
	return hash
}

// script reads an output's script.
func (p *params) script(i int) []byte {
	const longest = 10_001 // which is enough to show that an output can never be spent
	if len(p.text(i)) > hex.EncodedLen(longest) {
		p.fail(i, "at most 10,001 bytes")
		return nil
	}
	script, err := hex.DecodeString(p.text(i))
	if err != nil {
		p.fail(i, "hexadecimal")
	}
	return script
}

// shortList gives the items of a list, or nil if it is no list or has too many. It decodes no more than it must.
func shortList(value gjson.Result, most int) (items []gjson.Result) {
	if !value.IsArray() {
		return nil
	}
	value.ForEach(func(_, item gjson.Result) bool {
		items = append(items, item)
		return len(items) <= most
	})
	if len(items) > most {
		return nil
	}
	return items
}

// tx reads value, which is parameter i or a part of it, as a raw transaction.
func (p *params) tx(i int, value gjson.Result) *chain.Tx {
	raw, err := hex.DecodeString(value.Str)
	if err != nil || value.Type != gjson.String {
		p.fail(i, "hexadecimal")
		return nil
	}
	tx, err := chain.ParseTx(raw)
	if err != nil && p.err == nil {
		p.err = newError(codeBadRequest, "%s\n\nTX decode failed", rejectionPrefix)
	}
	return tx
}
