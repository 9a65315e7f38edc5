package node

import (
	"context"
	"fmt"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/rpcclient"
	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/chain"
)

// CheckWebSocket subscribes to btcd's notifications as Watch would, and hangs up.
func (n Notifier) CheckWebSocket(ctx context.Context) error {
	s, err := n.subscribeWebSocket(ctx, func(Event) {})
	if err != nil {
		return err
	}
	s.stop()
	return nil
}

// subscribeWebSocket follows btcd's blocks and new transactions. Its events are not
// Complete: btcd says nothing of what leaves its mempool, or returns to it in a reorg.
func (n Notifier) subscribeWebSocket(ctx context.Context, deliver func(Event)) (*subscription, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, n.client.conn.timeout, errSilent)
	defer cancel()
	client, err := n.dialWebSocket(ctx, notificationHandlers(deliver))
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	closed := make(chan struct{})
	go func() {
		client.WaitForShutdown()
		close(closed)
	}()
	stop := func() {
		client.Shutdown()
		<-closed
	}

	keep := context.AfterFunc(ctx, client.Shutdown)
	defer keep()
	err = client.NotifyBlocks()
	if err == nil {
		err = client.NotifyNewTransactions(false)
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("subscribing: %w", err)
	}
	return &subscription{stop: stop, lost: closed}, nil
}

func notificationHandlers(deliver func(Event)) *rpcclient.NotificationHandlers {
	return &rpcclient.NotificationHandlers{
		OnFilteredBlockConnected: func(int32, *wire.BlockHeader, []*btcutil.Tx) {
			deliver(Event{Kind: TipMoved})
		},
		OnFilteredBlockDisconnected: func(int32, *wire.BlockHeader) {
			deliver(Event{Kind: TipMoved})
		},
		OnTxAccepted: func(id *chainhash.Hash, _ btcutil.Amount) {
			deliver(Event{Kind: TxAdded, TxID: chain.TxID(*id)})
		},
	}
}

// dialWebSocket returns when ctx ends, although rpcclient cannot give up a
// handshake. That then runs on until the node answers or the connection breaks, and hangs up.
func (n Notifier) dialWebSocket(ctx context.Context, h *rpcclient.NotificationHandlers) (*rpcclient.Client, error) {
	config, err := n.client.conn.connConfig()
	if err != nil {
		return nil, err
	}
	config.Endpoint = "ws"
	config.DisableAutoReconnect = true // rpcclient's own sleeps for up to a minute, deaf to Shutdown

	type outcome struct {
		client *rpcclient.Client
		err    error
	}
	dialled := make(chan outcome)
	go func() {
		client, err := rpcclient.New(config, h)
		select {
		case dialled <- outcome{client, err}:
		case <-ctx.Done():
			if err == nil {
				client.Shutdown()
			}
		}
	}()
	select {
	case o := <-dialled:
		return o.client, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
