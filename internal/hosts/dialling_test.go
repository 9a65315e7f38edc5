package hosts

import "testing"

// The expected values are those of Bitcoin Core's doc/p2p-bad-ports.md.
func TestOtherServicesPortsAreNotDialled(t *testing.T) {
	for port, want := range map[uint16]bool{22: false, 25: false, 3306: false, 6667: false, 443: true, 8333: true} {
		if MayDialPort(port) != want {
			t.Errorf("port %d: want %v", port, want)
		}
	}
}
