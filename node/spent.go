package node

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
)

// Spent is outputs by the outpoints that name them.
type Spent = map[chain.OutPoint]chain.Output

// VerboseBlockCost is about how many times its own size a block's description takes, where Spent must read that.
const VerboseBlockCost = 7

// Spent reads the outputs that a block spends from the node's undo data, which has a checksum there but which no hash
// of the block's covers. It gives nil if the node does not have them, as for a block that it never connected.
func (c *Client) Spent(ctx context.Context, block *chain.Block) (Spent, error) {
	var inputs []chain.OutPoint
	for i := range block.Txs {
		inputs = append(inputs, block.Txs[i].Inputs...)
	}
	if len(inputs) == 0 {
		return nil, nil
	}
	features, err := c.Features(ctx)
	if err != nil {
		return nil, err
	}
	fetch := c.describedPrevouts
	if features.SpentOutputs {
		fetch = c.restPrevouts
	}
	outputs, err := fetch(ctx, block.Hash)
	if err != nil || len(outputs) != len(inputs) {
		return nil, err
	}
	spent := make(Spent, len(inputs))
	for i, in := range inputs {
		spent[in] = outputs[i]
	}
	return spent, nil
}

// maxPrevoutsSize is above what the 25,000 inputs of a full block spend, if each has the longest script that can be
// spent. The reply is read as it comes, so no more memory is taken than the node really sends.
const maxPrevoutsSize = 256 << 20

// restPrevouts lists the outputs that a block's inputs spend, in order.
func (c *Client) restPrevouts(ctx context.Context, block chain.BlockHash) (outputs []chain.Output, err error) {
	err = c.conn.get(ctx, spentOutputsRoute, block.String(), "", func(resp *http.Response) error {
		if resp.StatusCode != http.StatusOK {
			if !lacksBlock(resp, block.String()) {
				c.doubtFeatures()
			}
			return nil
		}
		reply, err := io.ReadAll(io.LimitReader(resp.Body, maxPrevoutsSize))
		if err != nil {
			return err
		}
		outputs, err = parsePrevouts(bytes.NewReader(reply))
		return err
	})
	return outputs, err
}

// parsePrevouts reads a count of transactions, and for each a count of outputs and those outputs.
func parsePrevouts(in *bytes.Reader) (outputs []chain.Output, err error) {
	txs, err := wire.ReadVarInt(in, 0)
	if err != nil {
		return nil, err
	}
	for range txs {
		inputs, err := wire.ReadVarInt(in, 0)
		if err != nil {
			return nil, err
		}
		for range inputs {
			output, err := parseOutput(in)
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, output)
		}
	}
	if in.Len() > 0 {
		return nil, errors.New("extra bytes")
	}
	return outputs, nil
}

func parseOutput(in io.Reader) (output chain.Output, err error) {
	if err := binary.Read(in, binary.LittleEndian, &output.Value); err != nil {
		return output, err
	}
	output.Script, err = wire.ReadVarBytes(in, 0, txscript.MaxScriptSize, "a spent script")
	return output, err
}

// describedPrevouts is restPrevouts for a node without that route.
func (c *Client) describedPrevouts(ctx context.Context, block chain.BlockHash) ([]chain.Output, error) {
	const withPrevouts = 3 // btcd takes this for 2
	described, err := call[struct {
		Tx []struct {
			Vin []struct{ Prevout *describedOutput }
		}
	}](ctx, c, "getblock", block, withPrevouts)
	if Declined(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var outputs []chain.Output
	for _, tx := range described.Tx {
		for _, in := range tx.Vin {
			if in.Prevout == nil {
				continue
			}
			output, err := in.Prevout.output()
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, output)
		}
	}
	return outputs, nil
}

// Coins reads outputs that no block has spent, which a pruned node still can. It leaves out the others.
// Its error is Declined if the node will not say.
func (c *Client) Coins(ctx context.Context, outs []chain.OutPoint) (Spent, error) {
	const withMempool = false
	coins := Spent{}
	params := func(i int) []any { return []any{outs[i].TxID, outs[i].Index, withMempool} }
	err := batch(ctx, c, "gettxout", len(outs), params, func(i int, coin describedOutput, err error) error {
		if errors.Is(err, errNoResult) {
			return nil
		}
		if err == nil {
			coins[outs[i]], err = coin.output()
		}
		return err
	})
	return coins, err
}

type describedOutput struct {
	Value        float64 // 21 million to eight places fits exactly
	ScriptPubKey struct{ Hex hexBytes }
}

func (d *describedOutput) output() (chain.Output, error) {
	value, err := btcutil.NewAmount(d.Value)
	return chain.Output{Value: chain.Amount(value), Script: d.ScriptPubKey.Hex}, err
}
