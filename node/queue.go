package node

import (
	"container/list"
	"context"
	"sync"
)

// These keep wallets from crowding the node, and each other.
const (
	// callsAtOnce is as many threads as Core 28 gives to RPC.
	callsAtOnce = 4
	// CallsPerClient leaves one for the others.
	CallsPerClient = callsAtOnce - 1
	// broadcastsAtOnce keeps a flood of broadcasts, which go first, from starving the rest.
	broadcastsAtOnce = 2
)

// queue gives out turns at the node: to broadcasts first, and to each waiting client in rotation.
type queue struct {
	mu         sync.Mutex
	broadcasts lane
	others     lane
	running    map[string]int // by client
}

// lane holds the calls of one priority.
type lane struct {
	running  int
	rotation list.List // of *backlog, the next to be served first
	backlogs map[string]*backlog
}

// backlog is the calls that one client has waiting in a lane. It is never empty.
type backlog struct {
	client  string
	tickets list.List     // of *ticket, oldest first
	place   *list.Element // in the rotation
}

// claimant says for whom a call is made.
type claimant struct {
	client    string
	broadcast bool
}

// ticket is one call's claim to a turn.
type ticket struct {
	lane    *lane
	client  string
	place   *list.Element // in the backlog; nil once the turn has come
	granted chan struct{}
}

func newQueue() *queue {
	return &queue{
		broadcasts: lane{backlogs: map[string]*backlog{}},
		others:     lane{backlogs: map[string]*backlog{}},
		running:    map[string]int{},
	}
}

// wait returns when it is the caller's turn, which must then be ended.
func (q *queue) wait(ctx context.Context, who claimant) (*ticket, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := &ticket{lane: &q.others, client: who.client, granted: make(chan struct{})}
	if who.broadcast {
		t.lane = &q.broadcasts
	}
	q.mu.Lock()
	t.lane.add(t)
	q.dispatch()
	q.mu.Unlock()

	select {
	case <-t.granted:
		return t, nil
	case <-ctx.Done():
		q.end(t)
		return nil, ctx.Err()
	}
}

// end gives up a turn, or the wait for one.
func (q *queue) end(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.place != nil {
		t.lane.remove(t)
		return
	}
	t.lane.running--
	q.running[t.client]--
	if q.running[t.client] == 0 {
		delete(q.running, t.client)
	}
	q.dispatch()
}

// dispatch gives out the turns that are free.
func (q *queue) dispatch() {
	for q.broadcasts.running+q.others.running < callsAtOnce {
		next := q.next()
		if next == nil {
			return
		}
		t := next.tickets.Front().Value.(*ticket)
		t.lane.rotation.MoveToBack(next.place)
		t.lane.remove(t)
		t.lane.running++
		q.running[t.client]++
		close(t.granted)
	}
}

// next is nil if nobody who waits may have a turn now.
func (q *queue) next() *backlog {
	first := q.broadcasts.rotation.Front()
	if first != nil && q.broadcasts.running < broadcastsAtOnce {
		return first.Value.(*backlog)
	}
	for place := q.others.rotation.Front(); place != nil; place = place.Next() {
		waiting := place.Value.(*backlog)
		if q.running[waiting.client] < CallsPerClient {
			return waiting
		}
	}
	return nil
}

func (l *lane) add(t *ticket) {
	waiting := l.backlogs[t.client]
	if waiting == nil {
		waiting = &backlog{client: t.client}
		waiting.place = l.rotation.PushBack(waiting)
		l.backlogs[t.client] = waiting
	}
	t.place = waiting.tickets.PushBack(t)
}

func (l *lane) remove(t *ticket) {
	waiting := l.backlogs[t.client]
	waiting.tickets.Remove(t.place)
	t.place = nil
	if waiting.tickets.Len() == 0 {
		l.rotation.Remove(waiting.place)
		delete(l.backlogs, t.client)
	}
}
