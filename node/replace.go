package node

import (
	"context"
	"errors"
	"reflect"
	"slices"
)

// Replace gives the client other nodes, or fails and changes nothing. The one in use stays in use if it is among them.
// Otherwise one must pass vet and be fit to move to. Only one call may run at a time.
func (f *Failover) Replace(ctx context.Context, nodes []Options, vet func(context.Context, *Client) error) error {
	var clients []*Client
	for _, o := range nodes {
		client := New(o)
		client.expected.Store(f.client.expectedAfresh())
		clients = append(clients, client)
	}
	chosen, err := f.choose(ctx, clients, vet)
	if err != nil {
		closeAll(clients)
		return err
	}
	options := clients[chosen].endpoint.Load().Options
	if len(clients) == 1 {
		closeAll(clients)
		clients = nil
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	closeAll(*f.client.members.Swap(&clients))
	f.members = newMembers(f.client.Nodes())
	f.inUse = f.members[chosen]
	if !reflect.DeepEqual(options, f.client.endpoint.Load().Options) {
		f.client.moveTo(options)
	}
	select {
	case f.replaced <- struct{}{}:
	default:
	}
	return nil
}

// expectedAfresh is the client's expectation, for a node that has not met it yet.
func (c *Client) expectedAfresh() *expectation {
	expected := c.expected.Load()
	if expected == nil {
		return nil
	}
	return &expectation{firstBlock: expected.firstBlock}
}

func (f *Failover) choose(ctx context.Context, nodes []*Client, vet func(context.Context, *Client) error) (int, error) {
	inUse := f.client.endpoint.Load().Options
	same := slices.IndexFunc(nodes, func(n *Client) bool { return reflect.DeepEqual(n.endpoint.Load().Options, inUse) })
	if same >= 0 {
		return same, nil
	}
	var problems []error
	for i, node := range nodes {
		err := vet(ctx, node)
		if err == nil {
			err = f.checkFit(ctx, node, 0)
		}
		if err == nil {
			return i, nil
		}
		problems = append(problems, err)
	}
	return 0, errors.Join(problems...)
}

func closeAll(clients []*Client) {
	for _, client := range clients {
		client.Close()
	}
}
