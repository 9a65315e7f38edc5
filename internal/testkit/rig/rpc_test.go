package rig_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/btcjson"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

func TestCallsFollowANodeThroughARestart(t *testing.T) {
	node := rigtest.Bitcoind(t, rig.NodeOptions{}, nil)
	node.Kill() // leaves the cookie
	err := node.Call(t.Context(), nil, "getblockcount")
	if !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a dead node gave %v", err)
	}

	rigtest.Check(t, node.Start(rigtest.Context(t)))
	var hash string
	rigtest.Check(t, node.Call(t.Context(), &hash, "getblockhash", 0))
	if hash != "0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206" {
		t.Errorf("regtest's genesis is %s", hash)
	}
	err = node.Call(t.Context(), nil, "getblockhash", 1)
	refusal, ok := errors.AsType[*btcjson.RPCError](err)
	if !ok || refusal.Code != btcjson.ErrRPCInvalidParameter {
		t.Errorf("a height past the tip gave %v", err)
	}
}
