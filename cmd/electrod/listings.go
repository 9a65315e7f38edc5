package main

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"electrod/cmd/electrod/internal/admin"
	"electrod/cmd/electrod/internal/config"
	"electrod/internal/size"
	"electrod/internal/status"
)

// The commands in this file list what a running server knows. Whatever a stranger has written is printed in quotes.

// listing makes a command that prints a list. Its arrange gives what --json prints, and how to print that as a table.
func listing[T any](cmd *cobra.Command, arrange func([]T) (any, func(table))) *cobra.Command {
	cmd.Args = cobra.NoArgs
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		var items []T
		if err := admin.Call(cmd.Context(), c.DataDir, admin.Command(cmd.Name()), admin.Request{}, &items); err != nil {
			return err
		}
		value, fill := arrange(items)
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), value)
		}
		t := newTable(cmd.OutOrStdout())
		fill(t)
		return t.Flush()
	})
}

func clientsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "clients", Short: "List the wallets that are connected",
		Example: "  electrod clients\n  electrod clients --by-address",
	}
	grouped := cmd.Flags().Bool("by-address", false, "add up each address's clients, the most work first")
	return listing(cmd, func(clients []status.Client) (any, func(table)) {
		if *grouped {
			groups := byAddress(clients)
			return groups, func(t table) { printGroups(t, groups) }
		}
		return clients, func(t table) { printClients(t, clients) }
	})
}

func printClients(t table, clients []status.Client) {
	t.row("ID\tAddress\tOver\tTrusted\tProtocol\tFor\tSubscriptions\tIn\tOut\tWork\tWallet")
	for _, c := range clients {
		t.row("%d\t%s\t%s\t%t\t%s\t%s\t%d\t%s\t%s\t%.2fs\t%q", c.ID, c.Address, c.Transport, c.Trusted,
			cmp.Or(c.Protocol, "-"), time.Duration(c.Seconds)*time.Second, c.Subscriptions, c.Received, c.Sent, c.Work, c.Wallet)
	}
}

// group is the clients of one address, or of one IPv6 /64.
type group struct {
	Network       netip.Prefix `json:"network"`
	Clients       int          `json:"clients"`
	Subscriptions int          `json:"subscriptions"`
	Received      size.Bytes   `json:"bytes_received"`
	Sent          size.Bytes   `json:"bytes_sent"`
	Work          float64      `json:"work_seconds"`
}

func byAddress(clients []status.Client) []*group {
	groups := []*group{}
	known := map[netip.Prefix]*group{}
	for _, c := range clients {
		g := known[c.Network()]
		if g == nil {
			g = &group{Network: c.Network()}
			known[g.Network] = g
			groups = append(groups, g)
		}
		g.Clients++
		g.Subscriptions += c.Subscriptions
		g.Received += c.Received
		g.Sent += c.Sent
		g.Work += c.Work
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.Work, a.Work) })
	return groups
}

func printGroups(t table, groups []*group) {
	t.row("Network\tClients\tSubscriptions\tIn\tOut\tWork")
	for _, g := range groups {
		t.row("%s\t%d\t%d\t%s\t%s\t%.2fs", g.Network, g.Clients, g.Subscriptions, g.Received, g.Sent, g.Work)
	}
}

func bansCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bans", Short: "List the networks that are banned", Example: "  electrod bans"}
	return listing(cmd, func(bans []status.Ban) (any, func(table)) {
		return bans, func(t table) {
			t.row("Network\tUntil")
			for _, ban := range bans {
				t.row("%s\t%s", ban.Network, describeEnd(ban.Until))
			}
		}
	})
}

func describeEnd(until time.Time) string {
	if until.IsZero() {
		return "unban"
	}
	return until.UTC().Format(time.DateTime) + " UTC"
}

func peersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "peers", Short: "List the servers that discovery knows of", Example: "  electrod peers"}
	return listing(cmd, func(peers []status.Peer) (any, func(table)) {
		return peers, func(t table) {
			t.row("Host\tTCP\tTLS\tVerified\tProblem")
			for _, p := range peers {
				t.row("%q\t%d\t%d\t%t\t%q", p.Host, p.TCPPort, p.TLSPort, p.Verified, p.Problem)
			}
		}
	})
}
