package node

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// Status is where the node stands.
type Status struct {
	Height  chain.Height
	Best    chain.BlockHash
	Headers chain.Height // of the best chain that it has heard of
	Pruned  bool
	Size    size.Bytes // of its block files; 0 if it does not say
	// Syncing means that the node is known to be well behind its network.
	Syncing bool
}

// Status asks where the node stands.
func (c *Client) Status(ctx context.Context) (Status, error) {
	info, err := call[struct {
		Blocks, Headers      chain.Height
		BestBlockHash        chain.BlockHash
		MedianTime           int64
		Pruned               bool
		SizeOnDisk           size.Bytes `json:"size_on_disk"`
		InitialBlockDownload *bool
	}](ctx, c, "getblockchaininfo")
	if err != nil {
		return Status{}, err
	}
	// btcd reports neither an initial download nor headers ahead of its blocks.
	oldTip := time.Since(time.Unix(info.MedianTime, 0)) > 24*time.Hour
	if info.InitialBlockDownload != nil {
		oldTip = *info.InitialBlockDownload
	}
	const lag = 6 // a header or two without blocks is everyday life
	s := Status{Height: info.Blocks, Best: info.BestBlockHash, Headers: info.Headers, Pruned: info.Pruned, Size: info.SizeOnDisk}
	s.Syncing = s.Headers > s.Height+lag || (oldTip && s.Headers > s.Height)
	// An old tip alone proves nothing: a private chain, or a node without peers, stays so for good.
	if oldTip && !s.Syncing && c.options.Network != chain.Regtest {
		peers, err := call[int](ctx, c, "getconnectioncount")
		if err != nil && !unsupported(err) {
			return s, err
		}
		s.Syncing = s.Height == 0 || peers > 0
	}
	return s, nil
}

// BestHash is the cheapest way to learn whether the tip has moved.
func (c *Client) BestHash(ctx context.Context) (chain.BlockHash, error) {
	return call[chain.BlockHash](ctx, c, "getbestblockhash")
}

// BlockHashes lists up to count hashes of the best chain, stopping at its tip.
func (c *Client) BlockHashes(ctx context.Context, from chain.Height, count int) (hashes []chain.BlockHash, err error) {
	err = batch(ctx, c, "getblockhash", count, func(i int) []any { return []any{int(from) + i} },
		func(i int, hash chain.BlockHash, err error) error {
			if hasCode(err, codeOutOfRange, codeMisc) {
				return nil
			}
			if len(hashes) == i {
				hashes = append(hashes, hash)
			}
			return err
		})
	return hashes, err
}

// Knows reports whether the node has a block's header, on any branch.
func (c *Client) Knows(ctx context.Context, hash chain.BlockHash) (bool, error) {
	_, err := call[string](ctx, c, "getblockheader", hash, false)
	if hasCode(err, codeNotFound) {
		return false, nil
	}
	return err == nil, err
}

// BlockHeight is -1 for a block that the node does not know.
func (c *Client) BlockHeight(ctx context.Context, hash chain.BlockHash) (chain.Height, error) {
	header, err := call[struct{ Height chain.Height }](ctx, c, "getblockheader", hash, true)
	if hasCode(err, codeNotFound) {
		return -1, nil
	}
	return header.Height, err
}

// TxCount is the number of transactions in the node's chain, or 0 if it will not say.
func (c *Client) TxCount(ctx context.Context) (chain.TxNum, error) {
	stats, err := call[struct{ TxCount chain.TxNum }](ctx, c, "getchaintxstats", 0)
	if FaultOf(err) == Refused || unsupported(err) {
		return 0, nil
	}
	return stats.TxCount, err
}

// Transport is a way of fetching blocks.
type Transport uint32

// The transports.
const (
	NoTransport Transport = iota // no block has been fetched yet
	REST
	RPC
)

// Transport says how the last block came.
func (c *Client) Transport() Transport { return Transport(c.transport.Load()) }

// Block fetches a block, stale or not, into the memory of into, and checks it against its hash.
func (c *Client) Block(ctx context.Context, hash chain.BlockHash, into *chain.Block) error {
	raw, err := c.rawBlock(ctx, hash, into.Raw[:0])
	if err != nil {
		return err
	}
	if err := into.Parse(raw); err != nil {
		return c.fail(BadReply, "sent a bad copy of block %s: %w", hash, err)
	}
	if into.Hash != hash {
		return c.fail(BadReply, "sent block %s in place of %s", into.Hash, hash)
	}
	return nil
}

// rawBlock reads a block into raw's memory, unchecked.
func (c *Client) rawBlock(ctx context.Context, hash chain.BlockHash, raw []byte) (_ []byte, err error) {
	found := false
	triedREST := c.rest.worthTrying()
	if triedREST {
		found, err = c.get(ctx, "block/"+hash.String()+".bin", func(resp *http.Response) (err error) {
			raw, err = readBody(raw, resp)
			return err
		})
	}
	if !found && err == nil {
		// REST answers 404 both when it is off and when the block is missing.
		if raw, err = c.callHex(ctx, raw, "getblock", hash, 0); err == nil && triedREST {
			c.rest.missing()
		} else if hasCode(err, codeMisc, codeNotFound) {
			return nil, c.missingBlock(ctx, hash, err)
		}
	}
	if err == nil && found {
		c.transport.Store(uint32(REST))
	} else if err == nil {
		c.transport.Store(uint32(RPC))
	}
	return raw, err
}

func (c *Client) missingBlock(ctx context.Context, hash chain.BlockHash, cause error) error {
	states, _ := call[struct{ ChainStates []struct{ Validated bool } }](ctx, c, "getchainstates") // only to explain
	if slices.ContainsFunc(states.ChainStates, func(s struct{ Validated bool }) bool { return !s.Validated }) {
		return c.fail(MissingBlock, "runs on an assumeutxo snapshot and has yet to download block %s", hash)
	}
	words, _ := Rejection(cause)
	return c.fail(MissingBlock, "does not have block %s (%s); electrod needs a node that keeps every block", hash, words)
}

// readBody reads a reply of at most a block's size into dst's memory.
func readBody(dst []byte, resp *http.Response) ([]byte, error) {
	if resp.ContentLength > chain.MaxBlockSize {
		return dst, errors.New("longer than any block")
	}
	if resp.ContentLength < 0 { // a proxy's doing
		return io.ReadAll(io.LimitReader(resp.Body, chain.MaxBlockSize+1))
	}
	dst = slices.Grow(dst[:0], int(resp.ContentLength))[:resp.ContentLength]
	_, err := io.ReadFull(resp.Body, dst)
	return dst, err
}

// CoinStats sum up the node's coins at one block.
type CoinStats struct {
	Height chain.Height
	Block  chain.BlockHash
	Coins  int64
	Value  chain.Amount
}

// CoinStats takes a mainnet node minutes. It returns nil if the node has no such call.
func (c *Client) CoinStats(ctx context.Context) (*CoinStats, error) {
	info, err := callWithin[struct {
		Height      chain.Height
		BestBlock   chain.BlockHash
		TxOuts      int64
		TotalAmount float64 `json:"total_amount"` // 21 million to eight places fits exactly
	}](ctx, c, 6*time.Hour, "gettxoutsetinfo", "none")
	if unsupported(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value, err := btcutil.NewAmount(info.TotalAmount)
	return &CoinStats{info.Height, info.BestBlock, info.TxOuts, chain.Amount(value)}, err
}
