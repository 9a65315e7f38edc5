package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"electrod/cmd/electrod/internal/admin"
	"electrod/cmd/electrod/internal/config"
	"electrod/internal/status"
)

// The commands in this file steer a running server.

// parseTargets takes clients' IDs, addresses and networks.
func parseTargets(args []string) (r admin.Request, err error) {
	for item := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(args, " "), ",", " ")) {
		id, err := strconv.ParseUint(item, 10, 64)
		if err == nil {
			r.IDs = append(r.IDs, status.ClientID(id))
			continue
		}
		withPort, err := netip.ParseAddrPort(item) // as the log has it
		if err == nil {
			item = withPort.Addr().String()
		}
		networks, err := config.Networks(item)
		if err != nil {
			return r, fmt.Errorf("%w, nor a client's ID", err)
		}
		r.Networks = append(r.Networks, networks[0].Masked())
	}
	return r, nil
}

// steering makes a command that takes targets. Its run is given a function that sends them.
func steering(cmd *cobra.Command, run func(admin.Request, func(admin.Request) (admin.Outcome, error)) error) {
	cmd.Args = cobra.MinimumNArgs(1)
	configured(cmd, func(cmd *cobra.Command, c *config.Config, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		return run(targets, func(r admin.Request) (outcome admin.Outcome, err error) {
			err = admin.Call(cmd.Context(), c.DataDir, admin.Command(cmd.Name()), r, &outcome)
			return outcome, err
		})
	})
}

func kickCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "kick ID|ADDRESS|NETWORK...", Short: "Drop clients, which may connect again", Example: "  electrod kick 17",
	}
	steering(cmd, func(r admin.Request, send func(admin.Request) (admin.Outcome, error)) error {
		outcome, err := send(r)
		if err == nil {
			cmd.Println("Clients dropped:", outcome.Dropped)
		}
		return err
	})
	return cmd
}

func banCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ban ID|ADDRESS|NETWORK...", Short: "Drop clients and keep them out, also after a restart",
		Example: "  electrod ban 203.0.113.0/24 --for 24h\n  electrod ban 17",
	}
	period := cmd.Flags().Duration("for", 0, "how long the ban lasts, such as 90m or 48h (default: until unban)")
	steering(cmd, func(r admin.Request, send func(admin.Request) (admin.Outcome, error)) error {
		if cmd.Flags().Changed("for") && *period <= 0 {
			return errors.New("--for must be above zero; leave it out to ban until unban")
		}
		r.For = *period
		outcome, err := send(r)
		if err != nil {
			return err
		}
		for _, network := range outcome.Networks {
			cmd.Println("Banned", network)
			if network.Overlaps(netip.MustParsePrefix("127.0.0.1/32")) || network.Contains(netip.IPv6Loopback()) {
				cmd.PrintErrln("Warning: that is this machine, so it also keeps out every client of Tor or of a local proxy.")
			}
		}
		cmd.Println("Clients dropped:", outcome.Dropped)
		return nil
	})
	return cmd
}

func unbanCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unban ADDRESS|NETWORK...", Short: "Lift bans", Example: "  electrod unban 203.0.113.0/24"}
	steering(cmd, func(r admin.Request, send func(admin.Request) (admin.Outcome, error)) error {
		if r.IDs != nil {
			return errors.New("a ban has no ID; name its network, as electrod bans lists it")
		}
		outcome, err := send(r)
		for _, network := range outcome.Networks {
			cmd.Println("Lifted the ban of", network)
		}
		return err
	})
	return cmd
}

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reload", Short: "Have the running server read its settings again", Args: cobra.NoArgs,
		Long: "Have the running server read its file again, as SIGHUP does. No wallet is dropped. A file with a mistake\n" +
			"changes nothing. The flags and variables that the server was started with still beat the file.",
		Example: "  electrod reload --config /etc/electrod/config.toml",
	}
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		var result admin.Reloaded
		if err := admin.Call(cmd.Context(), c.DataDir, admin.Reload, admin.Request{}, &result); err != nil {
			return err
		}
		cmd.Println("Changed:", cmp.Or(strings.Join(result.Changed, ", "), "nothing"))
		if result.NeedRestart != nil {
			cmd.Println("A restart is needed to change:", strings.Join(result.NeedRestart, ", "))
		}
		return nil
	})
}
