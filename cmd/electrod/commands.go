package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/daemon"
	"electrod/internal/status"
)

// The commands in this file are the daemon's work. The others talk to a running server, or only print.

func newDaemon(cmd *cobra.Command, c *config.Config) *daemon.Daemon {
	return daemon.New(c, version, cmd.ErrOrStderr())
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Index the chain, follow the node and answer wallets",
		Args:  cobra.NoArgs,
		Example: "  electrod serve\n" +
			"  electrod serve --config /etc/electrod/config.toml\n" +
			"  electrod serve --network signet --listen.tls 0.0.0.0:50002",
	}
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		hangUps := make(chan os.Signal, 1)
		signal.Notify(hangUps, syscall.SIGHUP)
		load := func() (*config.Config, error) { return c.Reread(cmd.Flags(), config.ThisMachine()) }
		return newDaemon(cmd, c).Serve(cmd.Context(), daemon.Reloads{Signals: hangUps, Load: load})
	})
}

func indexCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "index",
		Short:   "Index the chain up to the node's tip, then exit",
		Args:    cobra.NoArgs,
		Example: "  electrod index --data-dir /mnt/ssd/electrod --memory 2GiB",
	}
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		return newDaemon(cmd, c).Index(cmd.Context())
	})
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the configuration, the node and this machine, and say what to change",
		Args:    cobra.NoArgs,
		Example: "  electrod doctor --config /etc/electrod/config.toml",
	}
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		askServer := func(ctx context.Context) (status.Status, error) { return fetchStatus(ctx, c) }
		return newDaemon(cmd, c).Doctor(cmd.Context(), cmd.OutOrStdout(), askServer)
	})
}

func snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshot DIR",
		Short:   "Copy the index of a running or stopped server into DIR",
		Args:    cobra.ExactArgs(1),
		Example: "  electrod snapshot /backup/electrod",
	}
	withCertificate := cmd.Flags().Bool("with-certificate", false, "also copy the TLS certificate and its private key")
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, args []string) error {
		return newDaemon(cmd, c).Snapshot(cmd.Context(), args[0], *withCertificate)
	})
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore DIR",
		Short:   "Check the snapshot in DIR, make it the index, and catch up",
		Args:    cobra.ExactArgs(1),
		Example: "  electrod restore /backup/electrod --data-dir /srv/electrod",
	}
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, args []string) error {
		return newDaemon(cmd, c).Restore(cmd.Context(), args[0])
	})
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the index against itself and against the node",
		Args:  cobra.NoArgs,
		Long: "Read the whole index and check it against itself, compare its coins with the node's, and work out\n" +
			"a sample of blocks again from the node's data. It changes nothing, and can run beside a server.",
		Example: "  electrod verify --config /etc/electrod/config.toml --blocks 100",
	}
	blocks := cmd.Flags().Uint("blocks", 10, "how many blocks, picked at random, to work out again")
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		return newDaemon(cmd, c).Verify(cmd.Context(), int(*blocks), cmd.OutOrStdout())
	})
}

func dropIndexCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop-index NAME",
		Short: "Delete an optional index, while the server is stopped",
		Args:  cobra.ExactArgs(1),
		Long: "Delete an optional index, to free its disk or to have it built again. Setting it to false only turns it\n" +
			"off. Beside a pruned node, the index for silent_payments cannot be built again.",
		Example: "  electrod drop-index silent_payments",
	}
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, args []string) error {
		return newDaemon(cmd, c).DropIndex(cmd.Context(), args[0])
	})
}
