// Package scan finds a wallet's silent payments, in the index of tweaks and in the mempool.
package scan

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"electrod/internal/chain"
	"electrod/internal/silent"
	"electrod/query"
)

// Problem is what holds the index for silent payments up.
type Problem struct {
	Reason    string // in words that a client may see
	Permanent bool   // with the nodes that there are
}

// Service is what all scans share. It is safe for concurrent use.
type Service struct {
	turns   *semaphore.Weighted
	problem atomic.Pointer[Problem]
}

// NewService makes one.
func NewService() *Service { return &Service{turns: semaphore.NewWeighted(int64(scanCores))} }

// SetProblem takes nil once the index goes on.
func (s *Service) SetProblem(problem *Problem) { s.problem.Store(problem) }

// Problem is nil while the index goes on.
func (s *Service) Problem() *Problem { return s.problem.Load() }

// checkTweaksGoOn is for a scan that needs tweaks which the view lacks.
func (s *Service) checkTweaksGoOn(v query.View) error {
	problem := s.Problem()
	if problem == nil {
		return nil
	}
	covered, _ := v.Chain().TweaksHeight()
	const text = "the scan for silent payments is held up at block %d of %d, since %s; %s"
	return query.Errorf(query.NodeUnavailable, text, max(covered, 0), v.Tip().Height, problem.Reason, query.TellOperator)
}

// NeedTweaks fails unless silent payments can be scanned for.
func (s *Service) NeedTweaks(v query.View) error {
	const tolerance = 6 // blocks, which a scan waits for
	covered, exists := v.Chain().TweaksHeight()
	if exists && covered == v.Tip().Height {
		return nil
	}
	if err := s.checkTweaksGoOn(v); err != nil || (exists && covered >= v.Tip().Height-tolerance) {
		return err
	}
	const text = "the index for silent payments is still being built: it is at block %d of %d; try again later"
	return query.Errorf(query.NodeUnavailable, text, max(covered, 0), v.Tip().Height)
}

// NewScan covers the blocks from first through last. With ThroughMempool it goes on to whatever comes, which after a
// reorg may be below first.
func (s *Service) NewScan(v query.View, wallet *silent.Wallet, first, last chain.Height) (*Scan, error) {
	scan := &Scan{service: s, wallet: wallet, first: first, last: last, told: map[chain.TxID]bool{}}
	if last != query.ThroughMempool {
		return scan, nil
	}
	for height, step := first, chain.Height(1); height > 0; step *= 2 {
		height = max(0, first-step)
		hash, err := v.BlockHash(height)
		if err != nil {
			return nil, err
		}
		scan.below = append(scan.below, chain.BlockID{Height: height, Hash: hash})
	}
	slices.Reverse(scan.below)
	return scan, nil
}
