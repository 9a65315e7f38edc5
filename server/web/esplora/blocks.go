package esplora

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"net/http"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
)

var errNoBlock = refuse(http.StatusNotFound, "Block not found")

// heightInPath finds a block of the view's chain. The index has no lookup by hash, so the node is asked.
func (r *request) heightInPath() (chain.Height, error) {
	hash, err := hashIn[chain.BlockHash](r, "hash")
	if err != nil {
		return 0, err
	}
	r.meter.BeforeWait()
	height, err := r.Blocks.BlockHeight(r.ctx, hash)
	if err != nil || height < 0 || height > r.view.Chain.Tip().Height {
		return 0, cmp.Or(err, error(errNoBlock))
	}
	if ours, err := r.view.Chain.BlockHash(height); ours != hash || err != nil {
		return 0, cmp.Or(err, error(errNoBlock))
	}
	return height, nil
}

// ofBlock makes a route about the block that the path names.
func ofBlock(describe func(*request, chain.Height) (any, error)) route {
	return func(r *request) (any, error) {
		height, err := r.heightInPath()
		if err != nil {
			return nil, err
		}
		return describe(r, height)
	}
}

func (r *request) blockHash() (any, error) {
	height, err := r.number("height")
	if err != nil {
		return nil, err
	}
	hash, err := r.view.Chain.BlockHash(chain.Height(height))
	return text(hash.String()), err
}

func (r *request) blockHeader(height chain.Height) (any, error) {
	header, err := r.view.Chain.Header(height)
	return text(hex.EncodeToString(header[:])), err
}

func (r *request) blockTxIDs(height chain.Height) (any, error) {
	return r.view.Chain.BlockTxIDs(height)
}

func (r *request) blockStatus() (any, error) {
	height, err := r.heightInPath()
	status := map[string]any{"in_best_chain": err == nil}
	if errors.Is(err, errNoBlock) {
		return status, nil
	}
	if status["height"] = height; err == nil && height < r.view.Chain.Tip().Height {
		status["next_best"], err = r.view.Chain.BlockHash(height + 1)
	}
	return status, err
}

func (r *request) block(height chain.Height) (any, error) {
	const medianOf = 11
	headers, err := r.view.Chain.Headers(max(0, height-medianOf+1), min(medianOf, int(height)+1))
	if err != nil {
		return nil, err
	}
	var times []int64
	for i := range headers {
		times = append(times, headers[i].UnixTime())
	}
	slices.Sort(times)
	header := &headers[len(headers)-1]
	var fields wire.BlockHeader
	if err := fields.Deserialize(bytes.NewReader(header[:])); err != nil {
		return nil, err
	}
	const easiestMainnetBits = 0x1d00ffff
	difficulty, _ := new(big.Rat).SetFrac(blockchain.CompactToBig(easiestMainnetBits), blockchain.CompactToBig(fields.Bits)).Float64()
	r.meter.BeforeWait()
	size, err := r.Blocks.BlockSize(r.ctx, header.Hash())
	block := map[string]any{
		"id": header.Hash(), "height": height, "version": fields.Version, "timestamp": header.UnixTime(), "mediantime": times[len(times)/2],
		"bits": fields.Bits, "nonce": fields.Nonce, "difficulty": difficulty, "merkle_root": header.MerkleRoot(),
		"tx_count": size.Txs, "size": size.Bytes, "weight": size.Weight, "previousblockhash": nil,
	}
	if height > 0 {
		block["previousblockhash"] = header.Prev()
	}
	return block, err
}

func (r *request) recentBlocks() (_ any, err error) {
	start := int(r.view.Chain.Tip().Height)
	if r.http.PathValue("height") != "" {
		if start, err = r.number("height"); err == nil && start > int(r.view.Chain.Tip().Height) {
			err = errNoBlock
		}
	}
	blocks := make([]any, min(10, start+1))
	for i := 0; i < len(blocks) && err == nil; i++ {
		blocks[i], err = r.block(chain.Height(start - i))
	}
	return blocks, err
}

// feeEstimates are in satoshis per virtual byte, for the targets that the node has one for.
func (r *request) feeEstimates() (any, error) {
	targets := []int{144, 504, 1008}
	for target := range 25 {
		targets = append(targets, target+1)
	}
	r.meter.BeforeWait()
	estimates := map[int]float64{}
	for _, target := range targets {
		rate, err := r.Backend.EstimateFee(r.ctx, r.view.Chain.Tip().Hash, target, "")
		if err != nil {
			return nil, err
		} else if rate > 0 {
			estimates[target] = math.Round(float64(rate)*1e8) / 1000
		}
	}
	return estimates, nil
}
