package esplora

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
	"electrod/query"
)

const blocksPerPage = 10

// blockInPath finds the block whose hash is in the path.
func (r *request) blockInPath() (chain.Height, error) {
	hash, err := hashInPath[chain.BlockHash](r, "hash")
	if err != nil {
		return 0, err
	}
	return r.view.BlockHeight(hash)
}

// ofBlock makes a route about the block that the path names.
func ofBlock(describe func(*request, chain.Height) (any, error)) route {
	return func(r *request) (any, error) {
		height, err := r.blockInPath()
		if err != nil {
			return nil, err
		}
		return describe(r, height)
	}
}

func (r *request) tipHeight() (any, error) { return text(fmt.Sprint(r.view.Tip().Height)), nil }

func (r *request) tipHash() (any, error) { return text(r.view.Tip().Hash.String()), nil }

func (r *request) blockHash() (any, error) {
	height, err := numberInPath[chain.Height](r, "height")
	if err != nil {
		return nil, err
	}
	hash, err := r.view.BlockHash(height)
	return text(hash.String()), err
}

func (r *request) blockHeader(height chain.Height) (any, error) {
	header, err := r.view.Header(height)
	return text(hex.EncodeToString(header[:])), err
}

func (r *request) blockTxIDs(height chain.Height) (any, error) {
	ids, err := r.view.BlockTxIDs(height)
	if err != nil {
		return nil, err
	}
	reply := r.newBody(jsonText)
	reply.list(len(ids), func(i int) { reply.json(ids[i]) })
	return reply, nil
}

func (r *request) blockStatus() (any, error) {
	height, err := r.blockInPath()
	if errors.Is(err, query.ErrBlockNotFound) {
		return map[string]any{"in_best_chain": false}, nil
	}
	if err != nil {
		return nil, err
	}
	status := map[string]any{"in_best_chain": true, "height": height}
	if height < r.view.Tip().Height {
		status["next_best"], err = r.view.BlockHash(height + 1)
	}
	return status, err
}

func (r *request) block(height chain.Height) (any, error) {
	block, err := r.view.Block(r.ctx, height)
	if err != nil {
		return nil, err
	}
	var fields wire.BlockHeader
	if err := fields.Deserialize(bytes.NewReader(block.Header[:])); err != nil {
		return nil, err
	}
	var previous *chain.BlockHash
	if height > 0 {
		previous = new(block.Header.Prev())
	}
	return map[string]any{
		"id":                block.Header.Hash(),
		"height":            block.Height,
		"version":           fields.Version,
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
		block, err := r.block(height)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
