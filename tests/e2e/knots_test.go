package e2e_test

import (
	"strings"
	"testing"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// mainnetOfKnots skips the test unless the node is one that leaves Bitcoin's chain.
func mainnetOfKnots(t *testing.T) *rig.Node {
	node := rigtest.Bitcoind(t, rig.NodeOptions{Network: chain.Mainnet}, nil)
	if !askNode(t, &node.RPC, "getdeploymentinfo").Get("blake2b").Exists() {
		t.Skip("this node follows Bitcoin")
	}
	return node
}

func TestAKnotsOfAnotherChainIsNamed(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	s := newServer(t, &mainnetOfKnots(t).RPC)
	want := []string{"does not follow Bitcoin", "BLAKE2b", "use Bitcoin Core"}
	s.refuses(append(want, "961640"), "serve")
	s.says(false, "doctor", append(want, "FAIL network")...)

	forking := []string{"-testactivationheight=blake2b@5", "-blake2b_headline=x"}
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: forking}, nil)
	running := serve(t, &node.RPC)
	askNode(t, &node.RPC, "generatetodescriptor", 10, "raw(51)")
	running.awaitFault(want...)
	newServer(t, &node.RPC).refuses(want, "serve")
	if strings.Contains(running.Log(), "damaged") {
		t.Error("the node's disk is blamed")
	}
}
