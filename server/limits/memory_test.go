package limits

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/size"
)

// holder is a client that has memory before another asks for some.
type holder struct {
	ip    string
	holds size.Bytes
	stall func(*Client) // begun two seconds before the asking
	late  func(*Client) // begun half a second before
}

func TestWhoGivesWayWhenMemoryIsShort(t *testing.T) {
	writing, reading := (*Client).BeginWrite, (*Client).BeginRead
	for _, c := range []struct {
		name    string
		holders []holder
		asks    size.Bytes // of 100
		granted bool
		dropped []int
	}{
		{"there is just room", []holder{{ip: stranger, holds: 90, stall: writing}}, 10, true, nil},
		{"more than there ever is", []holder{{ip: stranger, holds: 10, stall: writing}}, 101, false, nil},
		{"a stranger with over twice as much", []holder{{ip: stranger, holds: 81}}, 40, true, []int{0}},
		{"a stranger with twice as much", []holder{{ip: stranger, holds: 80}}, 40, false, nil},
		{"a trusted client", []holder{{ip: trusted, holds: 100}}, 1, false, nil},
		{"a trusted client that does not read", []holder{{ip: trusted, holds: 60, stall: writing}}, 50, true, []int{0}},
		{"half a request", []holder{{ip: trusted, holds: 60, stall: reading}}, 50, true, []int{0}},
		{"a write that has just begun", []holder{{ip: trusted, holds: 60, late: writing}}, 50, false, nil},
		{"a long write in pieces", []holder{{trusted, 60, writing, writing}}, 50, true, []int{0}},
		{"a write that has ended", []holder{{trusted, 60, writing, (*Client).EndWrite}}, 50, false, nil},
		{"a request that has ended", []holder{{trusted, 60, reading, (*Client).EndRead}}, 50, false, nil},
		{"the largest first", []holder{{ip: stranger, holds: 30}, {ip: stranger, holds: 70}}, 10, true, []int{1}},
		{
			"the stalled before the large",
			[]holder{{ip: stranger, holds: 90}, {ip: trusted, holds: 10, stall: writing}}, 10, true, []int{1},
		},
		{
			"as many as it takes",
			[]holder{{stranger, 40, writing, nil}, {stranger, 20, writing, nil}, {stranger, 35, reading, nil}},
			70, true, []int{0, 2},
		},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			config := roomy()
			config.Memory = 100
			l := newLimiter(config)
			var clients []*Client
			for _, h := range c.holders {
				client := admit(t, l, h.ip)
				if !client.TakeMemory(h.holds) {
					t.Fatal("the holders do not fit")
				}
				if h.stall != nil {
					h.stall(client)
				}
				if h.late != nil {
					time.AfterFunc(1500*time.Millisecond, func() { h.late(client) })
				}
				clients = append(clients, client)
			}
			time.Sleep(2 * time.Second)

			granted := admit(t, l, stranger).TakeMemory(c.asks)
			var dropped []int
			for i, client := range clients {
				if client.Dropped() {
					dropped = append(dropped, i)
				}
			}
			if granted != c.granted || !slices.Equal(dropped, c.dropped) {
				t.Errorf("granted %v and dropped %v, want %v and %v", granted, dropped, c.granted, c.dropped)
			}
		})
	}
}

func TestAnEvictedClientsMemoryComesBackOnce(t *testing.T) {
	config := roomy()
	config.Memory = 100
	l := newLimiter(config)
	greedy := admit(t, l, stranger)
	modest := admit(t, l, stranger)
	if !greedy.TakeMemory(100) || !modest.TakeMemory(10) {
		t.Fatal("refused")
	}
	if greedy.TakeMemory(1) {
		t.Error("an evicted client got memory")
	}
	greedy.ReturnMemory(100)
	greedy.Leave()
	expectUsed(t, l, 10)
}

func TestReserveChargesTheLongestOutput(t *testing.T) {
	config := roomy()
	config.Memory = 100 * size.KiB
	l := newLimiter(config)
	client := admit(t, l, stranger)
	for _, step := range []struct {
		kib     size.Bytes
		granted bool
		usedKiB size.Bytes
	}{{16, true, 0}, {17, true, 17}, {60, true, 60}, {30, true, 60}, {101, false, 60}, {100, true, 100}} {
		granted := client.Reserve(step.kib * size.KiB)
		if granted != step.granted {
			t.Errorf("%d KiB: granted %v", step.kib, granted)
		}
		expectUsed(t, l, step.usedKiB*size.KiB)
	}
	client.ReleaseOutput()
	expectUsed(t, l, 0)
}

func expectUsed(t *testing.T, l *Limiter, want size.Bytes) {
	t.Helper()
	if l.memory.used != want {
		t.Errorf("%d bytes are in use, want %d", l.memory.used, want)
	}
}

// inBubble runs a subtest on synctest's clock, which moves only while every goroutine waits.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
