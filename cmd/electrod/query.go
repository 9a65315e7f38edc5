package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/spf13/cobra"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
)

func queryCommand() *cobra.Command {
	return configured(&cobra.Command{
		Use:   "query ADDRESS | METHOD [PARAM...]",
		Short: "Ask the running server about an address, or call any method",
		Args:  cobra.MinimumNArgs(1),
		Long: "Show an address's balance, coins and history, or call an Electrum method and print its result.\n" +
			"A parameter is taken as JSON if it is a short number, true, false, null, a list or an object, " +
			"and otherwise as text.",
		Example: "  electrod query bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4\n" +
			"  electrod query blockchain.block.header 170\n" +
			"  electrod query -- blockchain.scripthash.get_history HASH 800000 -1",
	}, func(cmd *cobra.Command, c *config.Config, args []string) error {
		isMethod := strings.Contains(args[0], ".")
		script, err := c.Network.AddressHash(args[0])
		if !isMethod && (err != nil || len(args) > 1) {
			cause := cmp.Or(err, errors.New("an address takes no parameters"))
			return fmt.Errorf("give one address, or a method such as server.features: %w", cause)
		}
		conn, err := dialServer(cmd.Context(), c)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		call := func(result any, method string, params ...any) error {
			err := conn.Call(cmd.Context(), method, append([]any{}, params...), result)
			if refusal, ok := errors.AsType[*jsonrpc2.Error](err); ok {
				return fmt.Errorf("the server answered %q (code %d)", refusal.Message, refusal.Code)
			}
			return err
		}
		if !isMethod {
			return showAddress(cmd.OutOrStdout(), call, script)
		}
		var result json.RawMessage
		if err := call(&result, args[0], parseParams(args[1:])...); err != nil {
			return err
		}
		return printJSON(cmd.OutOrStdout(), result)
	})
}

// parseParams keeps a hash that happens to be all digits from becoming a number.
func parseParams(args []string) (params []any) {
	const longestNumber = 12
	for _, arg := range args {
		if json.Valid([]byte(arg)) && (len(arg) <= longestNumber || strings.ContainsAny(arg[:1], `[{"`)) {
			params = append(params, json.RawMessage(arg))
		} else {
			params = append(params, arg)
		}
	}
	return params
}

func dialServer(ctx context.Context, c *config.Config) (*jsonrpc2.Conn, error) {
	address := cmp.Or(c.Listen.TCP, c.Listen.TLS)
	if address == "" {
		return nil, errors.New("query needs an Electrum port; set listen.tcp or listen.tls")
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", local(address))
	if err != nil {
		return nil, notRunning(err)
	}
	if c.Listen.TCP == "" {
		socket = tls.Client(socket, &tls.Config{InsecureSkipVerify: true}) // this machine's own port
	}
	ignore := func(context.Context, *jsonrpc2.Conn, *jsonrpc2.Request) (any, error) { return nil, nil }
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	return jsonrpc2.NewConn(ctx, jsonrpc2.NewPlainObjectStream(socket), jsonrpc2.HandlerWithError(ignore), quiet), nil
}

func showAddress(out io.Writer, call func(any, string, ...any) error, script chain.ScriptHash) error {
	type entry struct {
		Height chain.Height
		TxID   chain.TxID     `json:"tx_hash"`
		Index  chain.OutIndex `json:"tx_pos"`
		Value  chain.Amount
	}
	var balance struct{ Confirmed, Unconfirmed chain.Amount }
	var coins, history []entry
	for method, result := range map[string]any{"get_balance": &balance, "listunspent": &coins, "get_history": &history} {
		if err := call(result, "blockchain.scripthash."+method, script.String()); err != nil {
			return err
		}
	}
	btc := func(a chain.Amount) string { return fmt.Sprintf("%.8f BTC", float64(a)/1e8) }
	at := func(e entry) string {
		if e.Height <= 0 {
			return "unconfirmed"
		}
		return fmt.Sprint("block ", e.Height)
	}
	t := newTable(out)
	t.row("Confirmed\t%s\nUnconfirmed\t%s\n\nCoins: %d", btc(balance.Confirmed), btc(balance.Unconfirmed), len(coins))
	for _, coin := range coins {
		t.row("  %s\t%s:%d\t%s", at(coin), coin.TxID, coin.Index, btc(coin.Value))
	}
	t.row("\nTransactions: %d", len(history))
	for _, tx := range history {
		t.row("  %s\t%s", at(tx), tx.TxID)
	}
	return t.Flush()
}
