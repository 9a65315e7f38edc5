package pool

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"electrod/node"
)

// Replace gives the client other nodes, or fails and changes nothing. The one in use stays in use if it is among them.
// Otherwise one must pass vet and be fit to move to. Only one call may run at a time.
func (f *Failover) Replace(
	ctx context.Context, nodes []node.Options, vet func(context.Context, *node.Client) error,
) error {
	var clients []*node.Client
	for _, o := range nodes {
		clients = append(clients, f.client.NewMember(o))
	}
	chosen, err := f.choose(ctx, clients, vet)
	if err != nil {
		closeAll(clients)
		return err
	}
	options := clients[chosen].Options()
	if len(clients) == 1 {
		closeAll(clients)
		clients = nil
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.client.SetMembers(clients)
	f.members = newMembers(f.client.Nodes())
	f.inUse = f.members[chosen]
	if !reflect.DeepEqual(options, f.client.Options()) {
		f.client.MoveTo(options)
	}
	f.replaced.Notify()
	return nil
}

func (f *Failover) choose(
	ctx context.Context, nodes []*node.Client, vet func(context.Context, *node.Client) error,
) (int, error) {
	inUse := f.client.Options()
	same := slices.IndexFunc(nodes, func(n *node.Client) bool { return reflect.DeepEqual(n.Options(), inUse) })
	if same >= 0 {
		return same, nil
	}
	var problems []error
	for i, n := range nodes {
		err := vet(ctx, n)
		if err == nil {
			err = f.checkFit(ctx, n, 0)
		}
		if err == nil {
			return i, nil
		}
		problems = append(problems, err)
	}
	return 0, errors.Join(problems...)
}

func closeAll(clients []*node.Client) {
	for _, client := range clients {
		client.Close()
	}
}
