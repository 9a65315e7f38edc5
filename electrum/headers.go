package electrum

import (
	"encoding/hex"

	"electrod/internal/chain"
)

// maxHeaders is one difficulty period, the least that Electrum accepts.
const maxHeaders = 2016

func (r *Responder) subscribeHeaders(*params) error {
	r.followsTip = true
	r.conn.WatchTip()
	return r.writeTip()
}

func (r *Responder) writeTip() error {
	r.tip = r.view.Tip().Hash
	return r.writeHeaderAt(r.view.Tip().Height)
}

func (r *Responder) writeHeaderAt(height chain.Height) error {
	header, err := r.view.Header(height)
	if err != nil {
		return err
	}
	field(r.out, `{"height":`, height)
	r.out.hex(`,"hex":`, header[:])
	r.out.raw("}")
	return nil
}

func (r *Responder) header(p *params) error {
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
	return r.endWithHeaderProof(height, cpHeight)
}

func (r *Responder) headers(p *params) error {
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
	return r.endWithHeaderProof(start+chain.Height(len(headers)-1), cpHeight)
}

// endWithHeaderProof closes an object with the proof that a header is among those up to cpHeight.
func (r *Responder) endWithHeaderProof(height, cpHeight chain.Height) error {
	proof, err := r.view.Blocks().HeaderProof(height, cpHeight)
	if err != nil {
		return err
	}
	r.out.hashes(`,"branch":`, proof.Branch)
	hashField(r.out, `,"root":`, proof.Root)
	r.out.raw("}")
	return nil
}
