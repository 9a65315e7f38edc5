package nodes

import (
	"errors"
	"fmt"

	"electrod/fetch"
	"electrod/fetch/blockfiles"
	"electrod/internal/status"
	"electrod/node"
)

var sourceNames = map[fetch.Source]string{
	fetch.NoSource: "REST if the node offers it; none has been fetched yet",
	fetch.REST:     "REST",
	fetch.RPC:      "RPC",
	fetch.Files:    "the file system",
	fetch.Spare:    "another of the nodes",
	fetch.Peers:    "the Bitcoin network",
}

// BlockSource says where the last block came from.
func (s *Set) BlockSource() string { return sourceNames[s.Fetcher.LastSource()] }

// Status lacks the state of ZMQ, which the follower knows.
func (s *Set) Status() status.Node {
	at := s.Client.LastStatus()
	return status.Node{
		Height: at.Height, Headers: at.Headers, Syncing: at.Syncing,
		URL:         s.Client.URL(),
		Reachable:   node.FaultOf(s.Monitor.Problem()).Answers(),
		BlockSource: s.BlockSource(),
		BlockFiles:  s.blockFilesStatus(),
		Pruning:     s.pruningStatus(),
		Choices:     s.nodesStatus(),
	}
}

func (s *Set) blockFilesStatus() string {
	if len(s.config.BlocksDirs()) == 0 {
		return "off"
	}
	files := s.BlockFiles()
	if files == nil {
		return "not looked for yet"
	}
	state := files.State()
	switch {
	case errors.Is(state.Problem, blockfiles.ErrNoFiles):
		return "not in use, as none were found"
	case state.Dir == "":
		return fmt.Sprintf("not in use: %v", state.Problem)
	case state.Problem != nil:
		return fmt.Sprintf("partly in use: %v", state.Problem)
	case state.Scanned < state.Files:
		return fmt.Sprintf("in use, from %s; %d of %d scanned", state.Dir, state.Scanned, state.Files)
	}
	return "in use, from " + state.Dir
}

// pruningStatus is nil beside a node that deletes no blocks.
func (s *Set) pruningStatus() *status.Pruning {
	features := s.Client.LastFeatures()
	if !features.PruneMode {
		return nil
	}
	settings := s.config.Pruning
	p := &status.Pruning{Height: features.PruneHeight, Managed: settings.Manage, Fetch: string(settings.Fetch)}
	if s.Peers != nil {
		p.Peers = s.Peers.Connected()
	}
	return p
}

// nodesStatus is empty if there is no fallback.
func (s *Set) nodesStatus() (nodes []status.NodeChoice) {
	for _, state := range s.Failover.States() {
		choice := status.NodeChoice{URL: state.URL, InUse: state.InUse, Height: state.Height}
		if state.Problem != nil {
			choice.Problem = state.Problem.Error()
		}
		nodes = append(nodes, choice)
	}
	return nodes
}

// SpareWarnings tell of the nodes that could not take over.
func (s *Set) SpareWarnings() (warnings []string) {
	for _, state := range s.Failover.States() {
		if state.Problem != nil && !state.InUse {
			warnings = append(warnings, fmt.Sprintf("one of the nodes cannot be used: %v", state.Problem))
		}
	}
	return warnings
}
