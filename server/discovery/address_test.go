package discovery

import (
	"net"
	"net/netip"
	"strings"
	"testing"
)

// The ranges are those of IANA's registries. Nothing is dialled.
func TestOnlyPublicAddressesPassTheRule(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("11.0.0.9")}
	for want, list := range map[bool]string{
		true: `1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 198.20.0.0
			223.255.255.255 ::ffff:11.0.0.1 2001:200::1 2a00::1`,
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255
			192.0.0.8 192.0.2.1 192.88.99.1 192.168.0.1 198.18.0.1 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1
			255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 100::1 2001::1
			2001:2::1 2001:db8::1 2002:a00:1::1 3fff::1 fc00::1 fd00::1 fe80::1 fec0::1 ff02::1 2a00::1%eth0
			11.0.0.9 ::ffff:11.0.0.9`,
	} {
		for text := range strings.FieldsSeq(list) {
			if isPublic(netip.MustParseAddr(text), own) != want {
				t.Errorf("%s: want %t", text, want)
			}
		}
	}
}

func TestOnlyNamesOfPublicServersPass(t *testing.T) {
	onion := strings.Repeat("a", 56) + ".onion"
	for name, want := range map[string]bool{
		"a.example": true, "11.0.0.1": true, onion: true, "xn--a-b.co.example": true,
		"": false, "localhost": false, "a.localhost": false, "pi.local": false, "10.0.0.1": false, "127.1": false,
		"0x7f.1": false, "short.onion": false, onion + ".": false, "a b.example": false, "a.example\n": false,
	} {
		if isHost(name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}

func TestTheRealDialerRefusesLoopback(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, err = RealInternet{}.Dial(t.Context(), netip.MustParseAddrPort(listener.Addr().String()))
	if err == nil || !strings.Contains(err.Error(), "not a public address") {
		t.Errorf("got %v", err)
	}
}
