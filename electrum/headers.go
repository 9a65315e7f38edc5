package electrum

import (
	"encoding/hex"

	"github.com/tidwall/gjson"

	"electrod/internal/chain"
)

// maxHeaders is one difficulty period, the least that Electrum accepts.
const maxHeaders = 2016

func handleSubscribeHeaders(r *Responder, _ *params) error {
	r.followsTip = true
	r.conn.WatchTip()
	return writeTip(r)
}

func writeTip(r *Responder) error {
	r.tip = r.view.Tip().Hash
	return writeHeaderAt(r, r.view.Tip().Height)
}

func writeHeaderAt(r *Responder, height chain.Height) error {
	header, err := r.view.Header(height)
	if err != nil {
		return err
	}
	field(r.out, `{"height":`, height)
	r.out.hex(`,"hex":`, header[:])
	r.out.raw("}")
	return nil
}

func handleHeader(r *Responder, p *params) error {
	height := p.height(0)
	cpHeight := p.height(1)
	if p.err != nil {
		return p.err
	}
	header, err := r.view.Header(height)
	if err != nil {
		return err
	}
	if cpHeight == 0 {
		r.out.hex("", header[:])
		return nil
	}
	r.out.hex(`{"header":`, header[:])
	return endWithHeaderProof(r, height, cpHeight)
}

func handleHeaders(r *Responder, p *params) error {
	start := p.height(0)
	count := p.count(1)
	cpHeight := p.height(2)
	if p.err != nil {
		return p.err
	}
	headers, err := r.view.Headers(start, min(count, maxHeaders))
	if err != nil {
		return err
	}
	field(r.out, `{"count":`, len(headers))
	field(r.out, `,"max":`, maxHeaders)
	if r.speaks(version16) {
		r.out.raw(`,"headers":`)
		items := r.out.list()
		for i := range headers {
			items.next()
			r.out.hex("", headers[i][:])
			if err := r.checkGrowth(); err != nil {
				return err
			}
		}
		items.end()
	} else {
		r.out.raw(`,"hex":"`)
		for i := range headers {
			if err := r.writeLong(headers[i][:], hex.AppendEncode); err != nil {
				return err
			}
		}
		r.out.raw(`"`)
	}
	if cpHeight == 0 || len(headers) == 0 {
		r.out.raw("}")
		return nil
	}
	return endWithHeaderProof(r, start+chain.Height(len(headers)-1), cpHeight)
}

// endWithHeaderProof closes an object with the proof that a header is among those up to cpHeight.
func endWithHeaderProof(r *Responder, height, cpHeight chain.Height) error {
	proof, err := r.view.Blocks().HeaderProof(height, cpHeight)
	if err != nil {
		return err
	}
	r.out.hashes(`,"branch":`, proof.Branch)
	hashField(r.out, `,"root":`, proof.Root)
	r.out.raw("}")
	return nil
}

func handleGetTip(r *Responder, _ *params) error { return writeHeaderAt(r, r.view.Tip().Height) }

func handleUnsubscribeHeaders(r *Responder, _ *params) error {
	was := r.followsTip
	r.followsTip = false
	return r.out.json(was)
}

// handleGetHeader takes a height or a block's hash.
func handleGetHeader(r *Responder, p *params) error {
	if p.values[0].Type != gjson.String {
		height := p.height(0)
		if p.err != nil {
			return p.err
		}
		return writeHeaderAt(r, height)
	}
	hash := hashParam[chain.BlockHash](p, 0)
	if p.err != nil {
		return p.err
	}
	height, err := r.view.BlockHeight(hash)
	if err != nil {
		return err
	}
	return writeHeaderAt(r, height)
}
