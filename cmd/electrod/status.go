package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"electrod/cmd/electrod/internal/admin"
	"electrod/cmd/electrod/internal/config"
	"electrod/internal/progress"
	"electrod/internal/size"
	"electrod/internal/status"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show what the running server is doing", Args: cobra.NoArgs,
		Long: "Ask the running server, at listen.http, what it is doing.\n" +
			"The exit code is 0 only if it is ready for wallets.",
		Example: "  electrod status\n  electrod status --json | jq .sync.height",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		s, err := fetchStatus(cmd.Context(), c)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), s)
		} else {
			err = printStatus(cmd.OutOrStdout(), s)
		}
		if err == nil && !s.Ready {
			err = errors.New("not ready: " + status.Printable(s.Problem))
		}
		return err
	})
}

// local is where a listener on this machine can be reached.
func local(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return listen
}

// dialOwn connects to one of the server's own listeners.
func dialOwn(ctx context.Context, l config.Listener) (net.Conn, error) {
	if l.Network == "tcp" {
		l.Address = local(l.Address)
	}
	return new(net.Dialer).DialContext(ctx, l.Network, l.Address)
}

func notRunning(err error) error {
	return fmt.Errorf("%w; start `electrod serve`, and give this command the same configuration", err)
}

func fetchStatus(ctx context.Context, c *config.Config) (s status.Status, err error) {
	if c.Listen.HTTP == nil {
		return s, errors.New("status needs the HTTP listener; set listen.http")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/status", http.NoBody)
	if err != nil {
		return s, err
	}
	req.SetBasicAuth("status", c.HTTP.Password)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialOwn(ctx, c.Listen.HTTP[0]) }
	client := http.Client{Transport: &http.Transport{DialContext: dial}, Timeout: 10 * time.Second}
	resp, err := client.Do(req)
	if err != nil {
		return s, notRunning(errors.Unwrap(err))
	}
	defer resp.Body.Close()
	// A listener that is untrusted, or behind a proxy on this machine, takes this command for a stranger.
	if resp.StatusCode == http.StatusForbidden && admin.Call(ctx, c.DataDir, admin.Status, admin.Request{}, &s) == nil {
		s.Listen.FillIn(status.Asker{Host: "localhost", SameMachine: true})
		return s, nil
	}
	if resp.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		return s, fmt.Errorf("%s answered %s: %q", c.Listen.HTTP[0].Address, resp.Status, reason)
	}
	err = json.NewDecoder(resp.Body).Decode(&s)
	return s, err
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// table lines up the cells of rows, which end in tabs.
type table struct{ *tabwriter.Writer }

func newTable(out io.Writer) table { return table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

// row leaves it to Flush to report a failure.
func (t table) row(format string, args ...any) { _, _ = fmt.Fprintf(t, format+"\n", args...) }

func describeSync(s status.Sync) string {
	if s.Phase == progress.Serving {
		return fmt.Sprintf("serving, at block %d", s.Height)
	}
	if s.Phase == progress.Connecting && s.Height == 0 {
		return string(s.Phase)
	}
	if s.Unit == "" { // nothing is being counted yet
		return fmt.Sprintf("%s, with the index at block %d", s.Phase, s.Height)
	}
	place := fmt.Sprintf("block %d of %d, %.1f%%", s.Height, s.Target, s.Percent)
	left := time.Duration(s.SecondsLeft) * time.Second
	return fmt.Sprintf("%s: %s, %.0f %s/s, %s left", s.Phase, place, s.Rate, s.Unit, left)
}

func describeChoice(choice status.NodeChoice) string {
	switch {
	case choice.InUse:
		return "in use"
	case choice.Problem != "":
		return "cannot be used"
	}
	return fmt.Sprint("standing by, at block ", choice.Height)
}

func printStatus(out io.Writer, s status.Status) error {
	t := newTable(out)
	state := "not ready"
	if s.Ready {
		state = "ready"
	}
	t.row("electrod\t%s on %s, %s", s.Version, s.Network, state)
	t.row("Sync\t%s", describeSync(s.Sync))
	if tweaks := s.SilentPayments; tweaks != nil {
		t.row("\tsilent payments at block %d of %d", tweaks.Height, tweaks.Target)
	}
	t.row("Node\t%s; blocks over %s; ZMQ %s", s.Node.URL, s.Node.BlockSource, s.Node.ZMQ)
	t.row("\tblock files %s", s.Node.BlockFiles)
	if p := s.Node.Pruning; p != nil {
		t.row("\tpruned below block %d; pruning.manage %t; pruning.fetch %s", p.Height, p.Managed, p.Fetch)
	}
	for i, choice := range s.Node.Choices {
		t.row("Node %d\t%s, %s", i+1, choice.URL, describeChoice(choice))
	}
	t.row("Mempool\t%d transactions, %d vB", s.Mempool.Count, s.Mempool.VSize)
	t.row("Clients\t%d", s.Clients.Count)
	names := slices.Sorted(maps.Keys(s.Clients.Names))
	for _, name := range names {
		t.row("\t%d × %q", s.Clients.Names[name], name)
	}
	var used size.Bytes
	for _, family := range s.Disk.Families {
		used += family
	}
	t.row("Disk\t%s used, %s free", used, s.Disk.Free)
	t.row("Memory\t%s of %s", s.Memory.Used, s.Memory.Limit)
	t.row("Wallets\t%s", s.Listen.Connect)
	for _, name := range s.Listen.Public {
		if name != s.Listen.Connect {
			t.row("\t%s", name)
		}
	}
	for _, fault := range s.Faults {
		t.row("Fault\t%s", status.Printable(fault))
	}
	for _, warning := range s.Warnings {
		t.row("Warning\t%s", status.Printable(warning))
	}
	return t.Flush()
}
