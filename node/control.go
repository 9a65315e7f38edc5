package node

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/url"

	"github.com/btcsuite/btcd/btcjson"
	"github.com/btcsuite/btcd/rpcclient"
)

// connConfig tells a new rpcclient how to reach the node.
func (c *conn) connConfig() (*rpcclient.ConnConfig, error) {
	to := c.endpoint.Load()
	address, err := url.Parse(to.URL)
	if err != nil {
		return nil, err
	}
	port := cmp.Or(address.Port(), defaultPorts[address.Scheme])
	// The header is made here, since rpcclient takes an empty password to mean a cookie file of its own.
	creds := to.readCredentials()
	login := base64.StdEncoding.EncodeToString([]byte(creds.user + ":" + creds.password))
	return &rpcclient.ConnConfig{
		Host:         net.JoinHostPort(address.Hostname(), port) + address.EscapedPath(),
		DisableTLS:   address.Scheme == "http",
		DisableAuth:  true,
		ExtraHeaders: map[string]string{"Authorization": "Basic " + login},
	}, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// future is the answer to one of rpcclient's Async calls.
type future[T any] interface{ Receive() (T, error) }

// control makes a one-off call on an rpcclient of its own, which is shut down to
// cancel it. rpcclient sends a request again after a broken connection or a
// minute's wait, so the call must be quick and safe to repeat.
func control[T any, F future[T]](ctx context.Context, c *Client, method string, send func(*rpcclient.Client) F) (
	result T, err error,
) {
	config, err := c.conn.connConfig()
	if err != nil {
		return result, err
	}
	config.HTTPPostMode = true
	client, err := rpcclient.New(config, nil)
	if err != nil {
		return result, c.conn.unreachable(err)
	}
	defer client.WaitForShutdown()
	defer client.Shutdown()

	answer := send(client) // before any Shutdown, which could leave a request queued for good
	limited, cancel := context.WithTimeout(ctx, c.conn.timeout)
	defer cancel()
	context.AfterFunc(limited, client.Shutdown)
	result, err = answer.Receive()
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, ctx.Err()
	case limited.Err() != nil:
		return result, c.conn.fail(Silent, "sent nothing for %s", c.conn.timeout)
	}
	return result, c.conn.controlError(method, err)
}

func (c *conn) controlError(method string, err error) error {
	if refusal, ok := errors.AsType[*btcjson.RPCError](err); ok {
		return c.rpcError(method, refusal)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return c.unreachable(failure.Err)
	}
	return c.fail(BadReply, "did not answer %s: %.200w", method, err) // rpcclient quotes the whole reply
}
