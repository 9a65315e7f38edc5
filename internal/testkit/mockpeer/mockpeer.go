// Package mockpeer has Bitcoin peers that are slow or dishonest, and a SOCKS proxy, all on loopback.
package mockpeer

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/size"
	"electrod/internal/wait"
)

// listener serves connections until it is closed.
type listener struct {
	Addr     string
	accepted atomic.Int32
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// start panics if there is no port, as httptest does.
func (l *listener) start(serve func(context.Context, net.Conn)) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	l.Addr = port.Addr().String()
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	context.AfterFunc(ctx, func() { _ = port.Close() })
	l.running.Go(func() {
		for {
			conn, err := port.Accept()
			if err != nil {
				return
			}
			l.accepted.Add(1)
			l.running.Go(func() {
				ctx, hangUp := context.WithCancel(ctx)
				defer hangUp()
				context.AfterFunc(ctx, func() { _ = conn.Close() })
				serve(ctx, conn)
			})
		}
	})
}

// Accepted counts the connections so far.
func (l *listener) Accepted() int { return int(l.accepted.Load()) }

// Close hangs up on everybody.
func (l *listener) Close() {
	l.stop()
	l.running.Wait()
}

// Options say how a peer on regtest behaves.
type Options struct {
	// Block gives the bytes to answer with. With none the peer stays silent, and with an error it hangs up.
	Block   func(chainhash.Hash) ([]byte, error)
	Latency time.Duration // before each answer begins
	Rate    size.Bytes    // a second; 0 is unlimited
	Pruned  bool          // it claims only recent blocks
}

// Peer answers requests for blocks with their witnesses, in order. It does so only after a pong to its ping.
type Peer struct {
	listener
	options Options
}

// Start runs a peer.
func Start(o Options) *Peer {
	p := &Peer{options: o}
	p.start(p.serve)
	return p
}

type request struct {
	hash chainhash.Hash
	at   time.Time
}

const network = wire.TestNet // btcd's name for regtest's magic

func (p *Peer) serve(ctx context.Context, conn net.Conn) {
	const pingNonce = 7
	requests := make(chan request, 1000)
	defer close(requests)
	for {
		message, _, err := wire.ReadMessage(conn, wire.ProtocolVersion, network)
		if err != nil {
			return
		}
		switch m := message.(type) {
		case *wire.MsgVersion:
			send(conn, p.version(), wire.NewMsgSendAddrV2(), wire.NewMsgVerAck(), wire.NewMsgPing(pingNonce))
		case *wire.MsgPong:
			if m.Nonce == pingNonce {
				p.running.Go(func() { p.answer(ctx, conn, requests) })
			}
		case *wire.MsgGetData:
			for _, item := range m.InvList {
				if item.Type == wire.InvTypeWitnessBlock {
					requests <- request{item.Hash, time.Now()}
				}
			}
		}
	}
}

func (p *Peer) version() *wire.MsgVersion {
	address := wire.NewNetAddressIPPort(net.IPv4zero, 0, 0)
	version := wire.NewMsgVersion(address, address, 1, 0)
	version.Services = wire.SFNodeWitness | wire.SFNodeNetwork
	if p.options.Pruned {
		version.Services = wire.SFNodeWitness | wire.SFNodeNetworkLimited
	}
	return version
}

func send(conn net.Conn, messages ...wire.Message) {
	for _, message := range messages {
		_ = wire.WriteMessage(conn, message, wire.ProtocolVersion, network) // the next read fails too
	}
}

func (p *Peer) answer(ctx context.Context, conn net.Conn, requests <-chan request) {
	defer conn.Close()
	var linkFree time.Time
	for r := range requests {
		raw, err := p.options.Block(r.hash)
		if err != nil {
			return
		}
		if raw == nil {
			continue
		}
		linkFree = slices.MaxFunc([]time.Time{linkFree, r.at.Add(p.options.Latency)}, time.Time.Compare)
		if p.options.Rate > 0 {
			linkFree = linkFree.Add(time.Duration(len(raw)) * time.Second / time.Duration(p.options.Rate))
		}
		framed := frameBlock(raw)
		if err := wait.Sleep(ctx, time.Until(linkFree)); err != nil {
			return
		}
		if _, err := conn.Write(framed); err != nil {
			return
		}
	}
}

// frameBlock takes bytes that btcd might refuse to write.
func frameBlock(raw []byte) []byte {
	var command [wire.CommandSize]byte
	copy(command[:], wire.CmdBlock)
	magic := binary.LittleEndian.AppendUint32(nil, uint32(network))
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(raw)))
	return slices.Concat(magic, command[:], length, chainhash.DoubleHashB(raw)[:4], raw)
}
