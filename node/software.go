package node

import (
	"context"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/rpcclient"
)

// Implementation names a node's program.
type Implementation string

// The implementations.
const (
	Core  Implementation = "Bitcoin Core"
	Knots Implementation = "Bitcoin Knots"
	Btcd  Implementation = "btcd"
	Other Implementation = "an unknown node"
)

// OldestCore is the first major version of Core, and of Knots, that electrod is written for.
const OldestCore = 28

// Software is what a node says that it runs.
type Software struct {
	Implementation      Implementation
	Major, Minor, Patch int
	UserAgent           string // the node's own text; empty for btcd
}

func (s Software) String() string {
	if s.Implementation == Other {
		return fmt.Sprintf("%s, %.100q", s.Implementation, s.UserAgent)
	}
	return fmt.Sprintf("%s %d.%d.%d", s.Implementation, s.Major, s.Minor, s.Patch)
}

// TooOld reports whether it is a Core or Knots from before OldestCore.
func (s Software) TooOld() bool {
	return (s.Implementation == Core || s.Implementation == Knots) && s.Major < OldestCore
}

// Software asks the node what it runs.
func (c *Client) Software(ctx context.Context) (Software, error) {
	network, err := control(ctx, c, "getnetworkinfo", (*rpcclient.Client).GetNetworkInfoAsync)
	if err == nil {
		return coreSoftware(int(network.Version), network.SubVersion), nil
	}
	if !unsupported(err) {
		return Software{}, err
	}
	info, err := control(ctx, c, "getinfo", (*rpcclient.Client).GetInfoAsync)
	if err != nil {
		return Software{}, err
	}
	number := int(info.Version) // 0.26.2 is 260200
	return Software{Implementation: Btcd, Major: number / 1e6, Minor: number / 1e4 % 100, Patch: number / 100 % 100}, nil
}

// coreSoftware reads getnetworkinfo, in which 28.1.0 is 280100, and 0.21.1 was 210100.
func coreSoftware(number int, userAgent string) Software {
	s := Software{Implementation: Other, UserAgent: userAgent}
	switch {
	case strings.Contains(userAgent, "/Knots:"):
		s.Implementation = Knots
	case strings.HasPrefix(userAgent, "/Satoshi:"):
		s.Implementation = Core
	}
	const firstWithoutZero = 220000
	if number < firstWithoutZero {
		number /= 100
	}
	s.Major = number / 1e4
	s.Minor = number / 100 % 100
	s.Patch = number % 100
	return s
}
