package fetch

import (
	"cmp"
	"context"

	"electrod/internal/chain"
	"electrod/node"
)

// Source is where a block came from.
type Source uint32

// The sources.
const (
	NoSource Source = iota // no block has been fetched yet
	REST
	RPC
	Files // see LocalBlocks
	Spare // a node that is not in use
	Peers // see Downloader
)

// LastSource says where the last block came from.
func (f *Fetcher) LastSource() Source { return Source(f.source.Load()) }

func (f *Fetcher) noteSource(s Source) { f.source.Store(uint32(s)) }

// Block fetches a block for the index, stale or not, into the memory of into, and checks it against its hash.
// One that the node has pruned comes from wherever else it may.
func (f *Fetcher) Block(ctx context.Context, hash chain.BlockHash, into *chain.Block) error {
	return f.fromAnywhere(ctx, hash, into, checkTxIDs)
}

// WitnessBlock is Block, and checks the witnesses too.
func (f *Fetcher) WitnessBlock(ctx context.Context, hash chain.BlockHash, into *chain.Block) error {
	return f.fromAnywhere(ctx, hash, into, checkEveryByte)
}

// NodesBlock is WitnessBlock from the node in use and its files alone.
func (f *Fetcher) NodesBlock(ctx context.Context, hash chain.BlockHash, into *chain.Block) error {
	return f.fromFilesOrNode(ctx, f.node, hash, into, checkEveryByte)
}

func (f *Fetcher) fromAnywhere(ctx context.Context, hash chain.BlockHash, into *chain.Block, check blockCheck) error {
	refusal := f.fromFilesOrNode(ctx, f.node, hash, into, check)
	if node.FaultOf(refusal) != node.Pruned {
		return refusal
	}
	for _, spare := range f.node.Spares() {
		if f.fromFilesOrNode(ctx, spare, hash, into, checkEveryByte) == nil {
			return nil
		}
	}
	if f.downloader == nil {
		return refusal
	}
	return f.download(ctx, hash, into)
}

// fromFilesOrNode asks the node for a block that the files lack, or that fails check there.
func (f *Fetcher) fromFilesOrNode(
	ctx context.Context, n *node.Client, hash chain.BlockHash, into *chain.Block, check blockCheck,
) error {
	if n == f.node && f.localBlock(hash, into, check) {
		f.noteSource(Files)
		return nil
	}
	raw, err := n.RawBlock(ctx, hash, into.Raw[:0])
	if err != nil {
		return err
	}
	if err := check(into, raw, hash); err != nil {
		return n.DamagedBlock(ctx, hash, err)
	}
	switch {
	case n != f.node:
		f.noteSource(Spare)
	case n.Transport() == node.REST:
		f.noteSource(REST)
	default:
		f.noteSource(RPC)
	}
	return nil
}

// Spent gives the outputs that a block spends, from the first node that has its undo data. It is nil if none has.
func (f *Fetcher) Spent(ctx context.Context, block *chain.Block) (node.Spent, error) {
	spent, err := f.node.Spent(ctx, block)
	for _, spare := range f.node.Spares() {
		if spent == nil && err == nil {
			spent, _ = spare.Spent(ctx, block) // its faults are the failover's to report
		}
	}
	return spent, err
}

// IsSpentLost reports whether every node has pruned what the block at a height spends. No download brings that back.
// It fails if a node that may have it does not answer.
func (f *Fetcher) IsSpentLost(ctx context.Context, height chain.Height) (bool, error) {
	var unknown error
	for _, n := range append([]*node.Client{f.node}, f.node.Nodes()...) {
		features, err := n.Features(ctx)
		if err == nil && features.PruneHeight <= height {
			return false, nil
		}
		unknown = cmp.Or(unknown, err)
	}
	return unknown == nil, unknown
}
