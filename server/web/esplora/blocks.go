package esplora

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net/http"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/query"
)

const blocksPerPage = 10

// ofBlock makes a route about the block whose hash is in the path.
func ofBlock(describe func(*request, query.BlockRef) (any, error)) route {
	return func(r *request) (any, error) {
		hash, err := hashInPath[chain.BlockHash](r, "hash")
		if err != nil {
			return nil, err
		}
		block, err := r.view.Blocks().FindBlock(r.ctx, hash)
		if err != nil {
			return nil, err
		}
		r.caching = forGood
		return describe(r, block)
	}
}

func (r *request) tipHeight() (any, error) { return text(fmt.Sprint(r.view.Tip().Height)), nil }

func (r *request) tipHash() (any, error) { return text(r.view.Tip().Hash.String()), nil }

func (r *request) blockHash() (any, error) {
	height, err := numberInPath[chain.Height](r, "height")
	if err != nil {
		return nil, err
	}
	block, err := r.view.Blocks().BlockAt(height)
	r.cacheIfBuried(height)
	return text(block.Hash.String()), err
}

func (r *request) blockHeader(block query.BlockRef) (any, error) {
	header, err := r.view.Blocks().HeaderOf(block)
	return text(hex.EncodeToString(header[:])), err
}

func (r *request) rawBlock(block query.BlockRef) (any, error) {
	return r.view.Blocks().RawBlock(r.ctx, block)
}

func (r *request) blockTxIDs(block query.BlockRef) (any, error) {
	ids, err := r.view.Blocks().TxIDsOf(block)
	return r.txIDs(ids), err
}

// txIDsFromPath lists a block's txids from the index in the path on, or from its start.
func (r *request) txIDsFromPath(block query.BlockRef, name string) (first int, ids []chain.TxID, err error) {
	if r.http.PathValue("index") != "" {
		first, err = numberInPath[int](r, "index")
		if err != nil {
			return 0, nil, err
		}
	}
	ids, err = r.view.Blocks().TxIDsOf(block)
	if err == nil && first >= len(ids) {
		return 0, nil, refuse(http.StatusNotFound, "%s index out of range", name)
	}
	return first, ids[min(first, len(ids)):], err
}

func (r *request) blockTxID(block query.BlockRef) (any, error) {
	_, ids, err := r.txIDsFromPath(block, "tx")
	if err != nil {
		return nil, err
	}
	return text(ids[0].String()), nil
}

func (r *request) blockTxs(block query.BlockRef) (any, error) {
	first, ids, err := r.txIDsFromPath(block, "start")
	switch {
	case err != nil:
		return nil, err
	case first%chainPage != 0:
		return nil, refuse(http.StatusBadRequest, "start index must be a multipication of %d", chainPage) // sic
	case !block.InChain():
		return nil, refuse(http.StatusNotImplemented, "this block is not in the best chain; ask for it raw")
	}
	r.cacheIfBuried(block.Height)
	return r.page(ids[:min(len(ids), chainPage)])
}

func (r *request) blockStatus() (any, error) {
	hash, err := hashInPath[chain.BlockHash](r, "hash")
	if err != nil {
		return nil, err
	}
	height, err := r.view.BlockHeight(hash)
	if errors.Is(err, query.ErrBlockNotFound) {
		return map[string]any{"in_best_chain": false}, nil
	}
	if err != nil {
		return nil, err
	}
	r.cacheIfBuried(height + 1)
	status := map[string]any{"in_best_chain": true, "height": height}
	if height < r.view.Tip().Height {
		status["next_best"], err = r.view.BlockHash(height + 1)
	}
	return status, err
}

func (r *request) block(ref query.BlockRef) (any, error) {
	block, err := r.view.Blocks().Block(r.ctx, ref)
	if err != nil {
		return nil, err
	}
	var fields wire.BlockHeader
	if err := fields.Deserialize(bytes.NewReader(block.Header[:])); err != nil {
		return nil, err
	}
	var previous *chain.BlockHash
	if block.Height > 0 {
		previous = new(block.Header.Prev())
	}
	return map[string]any{
		"id":                block.Header.Hash(),
		"height":            block.Height,
		"version":           uint32(fields.Version),
		"timestamp":         block.Header.UnixTime(),
		"mediantime":        block.MedianTime,
		"bits":              fields.Bits,
		"nonce":             fields.Nonce,
		"difficulty":        difficulty(fields.Bits),
		"merkle_root":       block.Header.MerkleRoot(),
		"tx_count":          block.Size.Txs,
		"size":              block.Size.Bytes,
		"weight":            block.Size.Weight,
		"previousblockhash": previous,
	}, nil
}

// difficulty is how many times harder a target is than mainnet's easiest.
func difficulty(bits uint32) float64 {
	easiest := blockchain.CompactToBig(0x1d00ffff)
	target := blockchain.CompactToBig(bits)
	ratio, _ := new(big.Rat).SetFrac(easiest, target).Float64()
	return ratio
}

func (r *request) recentBlocks() (_ any, err error) {
	start := r.view.Tip().Height
	if r.http.PathValue("height") != "" {
		start, err = numberInPath[chain.Height](r, "height")
		if err != nil {
			return nil, err
		}
	}
	var blocks []any
	for height := start; height >= 0 && len(blocks) < blocksPerPage; height-- {
		ref, err := r.view.Blocks().BlockAt(height)
		if err != nil {
			return nil, err
		}
		block, err := r.block(ref)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
