package node

import (
	"cmp"
	"context"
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
	// Size is that of all blocks once it has caught up, as far as that is known. It may be 0.
	Size size.Bytes
	// Syncing means that the node is known to be well behind its network.
	Syncing bool
	// Stale means that its tip is over a month behind a public chain, even if it has no peer to tell it so.
	Stale bool
}

// publicChainSizes are what Bitcoin Core 31.99 tells its users to expect. A signet may be anybody's, so it has none.
var publicChainSizes = map[*chain.Network]size.Bytes{chain.Mainnet: 897e9, chain.Testnet3: 245e9, chain.Testnet4: 31e9}

// Status asks where the node stands.
func (c *Client) Status(ctx context.Context) (Status, error) {
	info, err := call[struct {
		Blocks, Headers      chain.Height
		BestBlockHash        chain.BlockHash
		MedianTime           int64
		SizeOnDisk           size.Bytes `json:"size_on_disk"`
		InitialBlockDownload *bool
		Pruned               bool
	}](ctx, c, "getblockchaininfo")
	if err != nil {
		return Status{}, err
	}
	if err := c.recheck(ctx); err != nil {
		return Status{}, err
	}
	const day = 24 * time.Hour
	tipAge := time.Since(time.Unix(info.MedianTime, 0))
	// btcd reports neither an initial download nor headers ahead of its blocks.
	oldTip := tipAge > day
	if info.InitialBlockDownload != nil {
		oldTip = *info.InitialBlockDownload
	}
	const lag = 6 // a header or two without blocks is everyday life
	s := Status{Height: info.Blocks, Best: info.BestBlockHash, Headers: info.Headers, Size: info.SizeOnDisk}
	s.Syncing = s.Headers > s.Height+lag || (oldTip && s.Headers > s.Height)
	fullSize, public := publicChainSizes[c.network]
	s.Stale = public && oldTip && tipAge > 30*day
	if s.Syncing || oldTip || info.Pruned || s.Size == 0 {
		s.Size = max(s.Size, fullSize)
	}
	// An old tip alone proves nothing: a private chain, or a node without peers, stays so for good.
	if oldTip && !s.Syncing && c.network != chain.Regtest {
		peers, err := call[int](ctx, c, "getconnectioncount")
		if err != nil && !unsupported(err) {
			return s, err
		}
		s.Syncing = s.Height == 0 || peers > 0
	}
	c.lastStatus.Store(&s)
	return s, nil
}

// LastStatus is what the node said last, however long ago. It makes no call.
func (c *Client) LastStatus() Status { return *cmp.Or(c.lastStatus.Load(), new(Status)) }

// BestHash is the cheapest way to learn whether the tip has moved.
func (c *Client) BestHash(ctx context.Context) (chain.BlockHash, error) {
	best, err := call[chain.BlockHash](ctx, c, "getbestblockhash")
	if err != nil {
		return best, err
	}
	return best, c.recheck(ctx) // only an answer shows that the node is back
}

// BlockHashes lists up to count hashes of the best chain, stopping at its tip.
func (c *Client) BlockHashes(ctx context.Context, from chain.Height, count int) ([]chain.BlockHash, error) {
	var hashes []chain.BlockHash
	params := func(i int) []any { return []any{int(from) + i} }
	err := batch(ctx, c, "getblockhash", count, params, func(i int, hash chain.BlockHash, err error) error {
		if hasCode(err, codeOutOfRange, codeMisc) { // past the tip
			return nil
		}
		if len(hashes) == i { // a block that arrives during the batch must not leave a hole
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

// Place is where a block is in its branch.
type Place struct {
	Height     chain.Height
	MedianTime int64
}

// Place is nil for a block that the node does not know.
func (c *Client) Place(ctx context.Context, hash chain.BlockHash) (*Place, error) {
	place, err := call[Place](ctx, c, "getblockheader", hash, true)
	if hasCode(err, codeNotFound) {
		return nil, nil
	}
	return &place, err
}

// TxCount is the number of transactions in the node's chain, or 0 if it will not say.
func (c *Client) TxCount(ctx context.Context) (chain.TxNum, error) {
	stats, err := call[struct{ TxCount chain.TxNum }](ctx, c, "getchaintxstats", 0)
	if Declined(err) {
		return 0, nil
	}
	return stats.TxCount, err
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
	type coinSet struct {
		Height      chain.Height
		BestBlock   chain.BlockHash
		TxOuts      int64
		TotalAmount float64 `json:"total_amount"` // 21 million to eight places fits exactly
	}
	const method, patience, useIndex = "gettxoutsetinfo", 6 * time.Hour, false
	info, err := callWithin[coinSet](ctx, c, patience, method, "none")
	if FaultOf(err) == Refused && !unsupported(err) { // as while its coinstatsindex is being built
		info, err = callWithin[coinSet](ctx, c, patience, method, "none", nil, useIndex)
	}
	if unsupported(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	value, err := btcutil.NewAmount(info.TotalAmount)
	return &CoinStats{info.Height, info.BestBlock, info.TxOuts, chain.Amount(value)}, err
}
