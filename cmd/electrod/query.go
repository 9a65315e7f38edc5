package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"regexp"
	"slices"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/chain"
	"electrod/internal/pasted"
	"electrod/internal/report"
	"electrod/query/lookup"
)

var methodName = regexp.MustCompile(`^[a-z_]+(\.[a-z_]+)+$`)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query WHAT... | METHOD [PARAM...]",
		Short: "Ask the running server about addresses, a wallet, a transaction or a block, or call any method",
		Args:  cobra.MinimumNArgs(1),
		Long: "Show the balance, coins and history of addresses, script hashes, an xpub or descriptors, or describe a\n" +
			"transaction or a block. With - in their place they are read from standard input, where other users of\n" +
			"this machine cannot see them.\n\n" +
			"Or call an Electrum method and print its result. A parameter is taken as JSON if it is a short number,\n" +
			"true, false, null, a list or an object, and otherwise as text.",
		Example: "  electrod query bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4\n" +
			"  electrod query --csv - <descriptors.txt >history.csv\n" +
			"  electrod query blockchain.block.header 170\n" +
			"  electrod query -- blockchain.scripthash.get_history HASH 800000 -1",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with amounts in satoshis")
	asCSV := cmd.Flags().Bool("csv", false, "print the history as CSV")
	gap := cmd.Flags().Uint("gap", lookup.DefaultGap, "how many unused addresses in a row end a wallet's scan")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, args []string) error {
		out := cmd.OutOrStdout()
		if methodName.MatchString(args[0]) {
			var result json.RawMessage
			if err := callServer(cmd.Context(), c, &result, args[0], parseParams(args[1:])); err != nil {
				return err
			}
			return printJSON(out, result)
		}
		what, err := readSubject(args, cmd.InOrStdin(), c.Network)
		if err != nil {
			return err
		}
		var found report.Report
		if err := callServer(cmd.Context(), c, &found, "electrod.lookup", []any{what, *gap}); err != nil {
			return err
		}
		switch {
		case *asJSON:
			return printJSON(out, found)
		case *asCSV:
			return printCSV(out, cmd.ErrOrStderr(), &found)
		}
		return printReport(out, &found)
	})
}

// readSubject checks the text here, so that a private key goes nowhere.
func readSubject(args []string, stdin io.Reader, network *chain.Network) (string, error) {
	what := strings.Join(args, "\n")
	if what == "-" {
		limited := io.LimitReader(stdin, 4*int64(pasted.MaxLength))
		text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
		if err != nil {
			return "", err
		}
		what = string(text)
	}
	_, err := pasted.Parse(what, network)
	return what, err
}

func callServer(ctx context.Context, c *config.Config, result any, method string, params []any) error {
	conn, err := dialServer(ctx, c)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	err = conn.Call(ctx, method, append([]any{}, params...), result)
	if refusal, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return fmt.Errorf("the server answered %q (code %d)", refusal.Message, refusal.Code)
	}
	return err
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
	listeners := slices.Concat(c.Listen.TCP, c.Listen.TLS)
	if len(listeners) == 0 {
		return nil, errors.New("query needs an Electrum port; set listen.tcp or listen.tls")
	}
	socket, err := dialOwn(ctx, listeners[0])
	if err != nil {
		return nil, notRunning(err)
	}
	if c.Listen.TCP == nil {
		socket = tls.Client(socket, &tls.Config{InsecureSkipVerify: true}) // this machine's own port
	}
	ignore := func(context.Context, *jsonrpc2.Conn, *jsonrpc2.Request) (any, error) { return nil, nil }
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	return jsonrpc2.NewConn(ctx, jsonrpc2.NewPlainObjectStream(socket), jsonrpc2.HandlerWithError(ignore), quiet), nil
}
