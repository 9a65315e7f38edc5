package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/tidwall/gjson"

	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// connect gives a socket that lasts as long as the test.
func connect(t *testing.T, addr string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	check(t, err)
	check(t, conn.SetDeadline(time.Now().Add(rigtest.Patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// together runs do so many times at once.
func together(count int, do func(i int)) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// aboutUnused is a batch with a call for each of so many scripts.
func aboutUnused(method string, first, count int) []byte {
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(`{"id":%d,"method":"blockchain.scripthash.%s","params":["%064x"]}`, i, method, first+i)
	}
	return []byte("[" + strings.Join(members, ",") + "]")
}

// fetch gives the start of a reply and its length, and keeps no more.
func fetch(url string) (status int, start string, length int64, err error) {
	reply, err := http.Get(url)
	if err != nil {
		return 0, "", 0, err
	}
	defer reply.Body.Close()
	head, _ := io.ReadAll(io.LimitReader(reply.Body, 200)) // a failure would come again
	rest, err := io.Copy(io.Discard, reply.Body)
	return reply.StatusCode, string(head), int64(len(head)) + rest, err
}

const memoryIsShort = "short of memory"

// One process meets every case in turn, since a warm one takes the most.
func TestGreedyClientsStayInsideMemory(t *testing.T) {
	skipIfShort(t, slow)
	blocks := smallChain()
	parent, heavy := chaingen.Heavy(coinbaseCoin(t, blocks, 20)[0], 5000)
	wide := chaingen.Wide(coinbaseCoin(t, blocks, 21)[0])
	blocks = extend(extend(blocks, 0, parent, heavy), 0, wide)
	node := rigtest.Bitcoind(t, rig.NodeOptions{REST: true}, blocks)
	s := serve(t, &startProxy(t, node).RPC, "--memory", "256MiB")
	m := rigtest.Model(t, blocks)
	scripts := []string{scriptOf(1), scriptOf(2), scriptOf(3), scriptOf(4), scriptOf(5000)}
	expectServed := func(t *testing.T, wallet *rig.Client) {
		t.Helper()
		_, answers, err := wallet.Survey(scripts)
		check(t, err)
		check(t, rig.Differs(m, scripts, answers))
	}
	wallet := s.dial()
	run := func(name string, do func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			do(t)
			expectServed(t, wallet)
			expectServed(t, rigtest.Dial(t, s.TCP))
			process, err := procfs.NewProc(s.PID())
			check(t, err)
			status, err := process.NewStatus()
			check(t, err)
			peak := size.Bytes(status.VmHWM)
			t.Logf("the peak so far: %s", peak)
			if peak > 256*size.MiB && !withRaceDetector {
				t.Errorf("electrod has taken %s", peak)
			}
		})
	}
	// crowd has each client send a line. It must get its answer or the truth, and keep its session.
	crowd := func(t *testing.T, count int, line []byte, isAnswer func(reply []byte) bool) {
		clients := make([]*rig.Client, count)
		for i := range clients {
			clients[i] = rigtest.Dial(t, s.TCP)
		}
		together(count, func(i int) {
			reply, err := clients[i].Exchange(line)
			if err != nil || !isAnswer(reply) && !bytes.Contains(reply, []byte(memoryIsShort)) {
				t.Errorf("got %.300s, %v", reply, err)
			}
			if err := clients[i].Call(nil, "server.features"); err != nil {
				t.Errorf("the session has ended: %v", err)
			}
		})
		reply, err := clients[0].Exchange(line)
		if err != nil || !isAnswer(reply) {
			t.Errorf("alone, it got %.300s, %v", reply, err)
		}
	}
	httpCrowd := func(t *testing.T, count int, path string, leastLength int) {
		var served atomic.Int32
		ask := func(int) {
			status, start, length, err := fetch("http://" + s.HTTP + path)
			switch {
			case err == nil && status == http.StatusOK && length >= int64(leastLength):
				served.Add(1)
			case err != nil || status != http.StatusServiceUnavailable || !strings.Contains(start, memoryIsShort):
				t.Errorf("%s: got %d, %s, %v", path, status, start, err)
			}
		}
		together(count, ask)
		served.Store(0)
		ask(0)
		if served.Load() != 1 {
			t.Errorf("%s is not served even alone", path)
		}
	}

	run("a list of five million", func(t *testing.T) {
		line := `{"id":1,"method":"server.version","params":["x",[` + strings.Repeat("1,", 5_000_000) + `1]]}`
		crowd(t, 1, []byte(line), func(reply []byte) bool { return gjson.GetBytes(reply, "error.code").Int() == -32602 })
	})
	run("subscriptions until there is no room", func(t *testing.T) {
		hog := rigtest.Dial(t, s.TCP)
		var reply []byte
		for first := 0; first < 200_000 && !bytes.Contains(reply, []byte("error")); first += 2000 {
			var err error
			reply, err = hog.Exchange(aboutUnused("subscribe", first, 2000))
			check(t, err)
		}
		if !bytes.Contains(reply, []byte("no memory for more subscriptions")) {
			t.Errorf("the last reply ends in %s", reply[len(reply)-200:])
		}
		check(t, hog.Call(nil, "server.features"))
	})
	run("12 batches of 50,000", func(t *testing.T) {
		isWhole := func(reply []byte) bool { return bytes.Count(reply, []byte(`"result":[]`)) == 50_000 }
		crowd(t, 12, aboutUnused("get_history", 0, 50_000), isWhole)
	})
	run("16 verbose transactions of 4 MB", func(t *testing.T) {
		line := fmt.Sprintf(`{"id":1,"method":"blockchain.transaction.get","params":["%s",true]}`, heavy.TxHash())
		raw := hexOfWire(heavy)
		crowd(t, 16, []byte(line), func(reply []byte) bool { return gjson.GetBytes(reply, "result.hex").Str == raw })
	})
	run("Esplora with large transactions", func(t *testing.T) {
		httpCrowd(t, 16, "/api/tx/"+wide.TxHash().String(), 100*chaingen.WideOutputs)
		httpCrowd(t, 128, "/api/tx/"+heavy.TxHash().String()+"/hex", 2*heavy.SerializeSize())
		httpCrowd(t, 1, "/api/tx/"+heavy.TxHash().String(), 2*heavy.SerializeSize())
		httpCrowd(t, 1, "/api/address/"+node.Network.Address(chaingen.Owner(5000).Script())+"/txs", 2*heavy.SerializeSize())
	})
	run("3,000 handshakes that stall", func(t *testing.T) {
		hello := bytes.Repeat(append([]byte("\x16\x03\x01\x3e\x80\x01\x00\xfa\x00"), make([]byte, 15_996)...), 3)
		for i := range 3000 {
			_, _ = connect(t, s.TLS).Write(hello[:len(hello)>>(i%3)]) // the server may have hung up
		}
		time.Sleep(time.Second) // until they count as stalled
	})
}

func TestHealthChecksHaveAReserve(t *testing.T) {
	t.Parallel()
	s := newServer(t, &rigtest.Bitcoind(t, rig.NodeOptions{}, nil).RPC)
	s.Wrapper = []string{"sh", "-c", `ulimit -n 256 && exec "$0" "$@"`}
	s.serve()
	for range 300 {
		connect(t, s.TCP)
	}
	s.awaitLog("to keep file descriptors for the index")
	for range 64 { // four times the listener's places
		conn := connect(t, s.HTTP)
		_, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		check(t, err)
	}
	// An idle connection is kept for a minute, so a check that had to wait for one would run out of time.
	client := http.Client{Timeout: rigtest.Patience / 2, Transport: &http.Transport{DisableKeepAlives: true}}
	for path, want := range map[string]string{
		"/healthz": "ok", "/readyz": "ready", "/status": `"ready"`, "/metrics": "go_goroutines",
	} {
		reply, err := client.Get("http://" + s.HTTP + path)
		check(t, err)
		text, err := io.ReadAll(reply.Body)
		check(t, reply.Body.Close())
		if err != nil || reply.StatusCode != http.StatusOK || !strings.Contains(string(text), want) {
			t.Errorf("%s: %s, %.200s, %v", path, reply.Status, text, err)
		}
	}
}
