package electrum

import (
	"encoding/hex"

	"electrod/internal/chain"
)

// maxHeaders is one difficulty period, the least that Electrum accepts.
const maxHeaders = 2016

func (t *Responder) subscribeHeaders(*params) error {
	t.followsTip = true
	t.host.WatchTip()
	return t.writeTip()
}

func (t *Responder) writeTip() error {
	tip := t.view.Chain.Tip()
	header, err := t.view.Chain.Header(tip.Height)
	if err != nil {
		return err
	}
	t.tip = tip.Hash
	field(t.out, `{"height":`, tip.Height)
	t.out.hex(`,"hex":`, header[:])
	t.out.raw("}")
	return nil
}

// hex writes text and then data as a quoted string.
func (o *Output) hex(text string, data []byte) {
	o.buf = append(hex.AppendEncode(append(append(o.buf, text...), '"'), data), '"')
}

func (t *Responder) header(p *params) error {
	height, checkpoint := p.height(0), p.height(1)
	if p.err != nil {
		return p.err
	}
	header, err := t.view.Chain.Header(height)
	if err != nil {
		return err
	}
	if checkpoint == 0 {
		t.out.hex("", header[:])
		return nil
	}
	t.out.hex(`{"header":`, header[:])
	return t.endWithProof(height, checkpoint)
}

func (t *Responder) headers(p *params) error {
	start, count, checkpoint := p.height(0), p.count(1), p.height(2)
	if p.err != nil {
		return p.err
	}
	headers, err := t.view.Chain.Headers(start, min(count, maxHeaders))
	if err != nil {
		return err
	}
	field(t.out, `{"count":`, len(headers))
	field(t.out, `,"max":`, maxHeaders)
	if t.protocol.compare(protocolVersion{1, 6}) >= 0 {
		t.out.raw(`,"headers":`)
		items := t.out.list()
		for i := range headers {
			items.next()
			t.out.hex("", headers[i][:])
		}
		items.end()
	} else {
		t.out.raw(`,"hex":"`)
		for i := range headers {
			t.out.buf = hex.AppendEncode(t.out.buf, headers[i][:])
		}
		t.out.raw(`"`)
	}
	if checkpoint == 0 || len(headers) == 0 {
		t.out.raw("}")
		return nil
	}
	return t.endWithProof(start+chain.Height(len(headers)-1), checkpoint)
}

// endWithProof closes an object with the proof that a header is under a checkpoint.
func (t *Responder) endWithProof(height, checkpoint chain.Height) error {
	if tip := t.view.Chain.Tip().Height; height > checkpoint || checkpoint > tip {
		return newError(codeBadRequest, "cp_height must be between the header's height, %d, and the tip's, %d", height, tip)
	}
	branch, root, err := t.checkpoints.prove(t.view.Chain, height, checkpoint)
	t.out.hashes(`,"branch":`, branch)
	hashField(t.out, `,"root":`, root)
	t.out.raw("}")
	return err
}
