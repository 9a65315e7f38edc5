package peers

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/node"
)

// peer is one connection. btcd's wire package writes its messages. Those that come are only framed here, since btcd
// would decode each block and hash it for the checksum, and the caller parses and checks every byte anyway.
type peer struct {
	conn    net.Conn
	in      *bufio.Reader
	network wire.BitcoinNet

	life context.Context
	drop context.CancelCauseFunc

	writing sync.Mutex

	mu      sync.Mutex
	pending []*pending
}

// pending is a block that has been asked for.
type pending struct {
	hash chain.BlockHash
	raw  chan []byte
}

// newPeer closes conn once ctx ends or the peer is dropped.
func newPeer(ctx context.Context, conn net.Conn, network wire.BitcoinNet) *peer {
	p := &peer{conn: conn, in: bufio.NewReader(conn), network: network}
	p.life, p.drop = context.WithCancelCause(ctx)
	context.AfterFunc(p.life, func() { _ = conn.Close() })
	return p
}

func (p *peer) send(message wire.Message) error {
	var framed bytes.Buffer // so that it goes out as one packet
	if err := wire.WriteMessage(&framed, message, wire.ProtocolVersion, p.network); err != nil {
		return err
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	_, err := p.conn.Write(framed.Bytes())
	return err
}

// receive reads a message. It gives the payload only of those that matter.
func (p *peer) receive() (command string, payload []byte, err error) {
	var header struct {
		Network  wire.BitcoinNet
		Command  [wire.CommandSize]byte
		Length   uint32
		Checksum [4]byte
	}
	if err := binary.Read(p.in, binary.LittleEndian, &header); err != nil {
		return "", nil, err
	}
	if header.Network != p.network {
		return "", nil, errors.New("it is on another network")
	}
	if header.Length > chain.MaxBlockSize {
		return "", nil, errors.New("it sent a message that is longer than any block")
	}
	command = string(bytes.TrimRight(header.Command[:], "\x00"))
	if !slices.Contains([]string{wire.CmdBlock, wire.CmdPing, wire.CmdVersion}, command) {
		_, err = p.in.Discard(int(header.Length))
		return command, nil, err
	}
	payload = make([]byte, header.Length)
	_, err = io.ReadFull(p.in, payload)
	return command, payload, err
}

// greet says nothing about this machine or this program.
func (p *peer) greet() error {
	nowhere := wire.NewNetAddressIPPort(net.IPv6unspecified, 0, 0)
	hello := wire.NewMsgVersion(nowhere, nowhere, rand.Uint64(), 0)
	hello.DisableRelayTx = true
	if err := p.send(hello); err != nil {
		return err
	}
	greeted := false
	for {
		command, payload, err := p.receive()
		switch {
		case err != nil:
			return err
		case command == wire.CmdVerAck && greeted:
			return nil
		case command == wire.CmdVersion:
			greeted = true
			if err := p.acknowledge(payload); err != nil {
				return err
			}
		}
	}
}

func (p *peer) acknowledge(version []byte) error {
	var theirs wire.MsgVersion
	if err := theirs.BtcDecode(bytes.NewBuffer(version), wire.ProtocolVersion, wire.BaseEncoding); err != nil {
		return err
	}
	if !theirs.HasService(node.FullServices) {
		return errors.New("it does not keep old blocks")
	}
	return p.send(wire.NewMsgVerAck())
}

// listen hands out blocks and answers pings, until the connection fails.
func (p *peer) listen() error {
	for {
		command, payload, err := p.receive()
		if err != nil {
			return err
		}
		switch {
		case command == wire.CmdBlock:
			err = p.handOut(payload)
		case command == wire.CmdPing && len(payload) == 8:
			err = p.send(wire.NewMsgPong(binary.LittleEndian.Uint64(payload)))
		case command == wire.CmdNotFound:
			err = errors.New("it lacks a block")
		}
		if err != nil {
			return err
		}
	}
}

func (p *peer) handOut(raw []byte) error {
	var header chain.Header
	copy(header[:], raw)
	hash := header.Hash()
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.pending, func(asked *pending) bool { return asked.hash == hash })
	if i < 0 {
		return errors.New("it sent a block that was not asked for")
	}
	p.pending[i].raw <- raw
	p.pending = slices.Delete(p.pending, i, i+1)
	return nil
}

// block gives what the peer sends as a block, unchecked. It is nil if the peer has been dropped.
func (p *peer) block(hash chain.BlockHash, patience time.Duration) []byte {
	timer := time.AfterFunc(patience, func() { p.drop(fmt.Errorf("it sent no block in %s", patience)) })
	defer timer.Stop()
	asked := &pending{hash, make(chan []byte, 1)}
	p.mu.Lock()
	p.pending = append(p.pending, asked)
	p.mu.Unlock()

	request := &wire.MsgGetData{InvList: []*wire.InvVect{{Type: wire.InvTypeWitnessBlock, Hash: chainhash.Hash(hash)}}}
	if err := p.send(request); err != nil {
		p.drop(err)
	}
	select {
	case raw := <-asked.raw:
		return raw
	case <-p.life.Done():
		return nil
	}
}
