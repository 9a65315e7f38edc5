package rig

import (
	"fmt"
	"net"
	"sync"
	"syscall"
)

// Ports come from below the kernel's range for outgoing connections, so one stays free while its server restarts.
const firstPort, portCount = 10_000, 20_000

var ports struct {
	sync.Mutex
	tried  int
	claims []net.PacketConn
}

// FreeAddr finds a loopback address to listen on. It holds the UDP port of the
// same number for good, so that no test binary running beside this one picks it too.
func FreeAddr() string {
	ports.Lock()
	defer ports.Unlock()
	for ports.tried < portCount {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+ports.tried)
		ports.tried++
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		ports.claims = append(ports.claims, claim)
		if isFree(addr) {
			return addr
		}
	}
	panic("rig: no free port on loopback")
}

// isFree keeps forks out meanwhile, since a child would hold the port until its exec.
func isFree(addr string) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return false
	}
	return l.Close() == nil
}
