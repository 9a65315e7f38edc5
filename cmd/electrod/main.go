// Command electrod is an Electrum-protocol server for a Bitcoin node.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/daemon"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills, which the index survives
	if err := run(ctx, os.Args[1:], os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "electrod:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	root := &cobra.Command{
		Use:   "electrod",
		Short: "An Electrum-protocol server for your own Bitcoin node",
		Long: "electrod indexes the chain of your own Bitcoin node and serves it to Electrum, Sparrow and other wallets.\n\n" +
			"Every flag is also a key in the --config file (node.url) and a variable (ELECTROD_NODE_URL).\n" +
			"A flag beats a variable, which beats the file.",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(
		configured(&cobra.Command{
			Use: "serve", Short: "Index the chain, follow the node and answer wallets", Args: cobra.NoArgs,
			Example: "  electrod serve\n  electrod serve --config /etc/electrod/config.toml\n  electrod serve --network signet --listen.tls 0.0.0.0:50002",
		}, func(cmd *cobra.Command, c *config.Config, _ []string) error {
			return daemon.New(c, version, cmd.ErrOrStderr()).Serve(cmd.Context())
		}),
		configured(&cobra.Command{
			Use: "index", Short: "Index the chain up to the node's tip, then exit", Args: cobra.NoArgs,
			Example: "  electrod index --data-dir /mnt/ssd/electrod --memory 2GiB",
		}, func(cmd *cobra.Command, c *config.Config, _ []string) error {
			return daemon.New(c, version, cmd.ErrOrStderr()).Index(cmd.Context())
		}),
		statusCommand(),
		queryCommand(),
		configured(&cobra.Command{
			Use: "doctor", Short: "Check the configuration, the node and this machine, and say what to change", Args: cobra.NoArgs,
			Example: "  electrod doctor --config /etc/electrod/config.toml",
		}, func(cmd *cobra.Command, c *config.Config, _ []string) error {
			return daemon.New(c, version, cmd.ErrOrStderr()).Doctor(cmd.Context(), cmd.OutOrStdout())
		}),
		verifyCommand(),
		configured(&cobra.Command{
			Use: "snapshot DIR", Short: "Copy the index of a running or stopped server into DIR", Args: cobra.ExactArgs(1),
			Example: "  electrod snapshot /backup/electrod",
		}, func(cmd *cobra.Command, c *config.Config, args []string) error {
			return daemon.New(c, version, cmd.ErrOrStderr()).Snapshot(cmd.Context(), args[0])
		}),
		configured(&cobra.Command{
			Use: "restore DIR", Short: "Check the snapshot in DIR, make it the index, and catch up", Args: cobra.ExactArgs(1),
			Example: "  electrod restore /backup/electrod --data-dir /srv/electrod",
		}, func(cmd *cobra.Command, c *config.Config, args []string) error {
			return daemon.New(c, version, cmd.ErrOrStderr()).Restore(cmd.Context(), args[0])
		}),
		versionCommand(),
		manualCommand(),
	)
	root.SetGlobalNormalizationFunc(config.NormalizeFlag)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return root.ExecuteContext(ctx)
}

// configured gives a command every setting as a flag, and loads them before it runs.
func configured(cmd *cobra.Command, run func(*cobra.Command, *config.Config, []string) error) *cobra.Command {
	config.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.Load(cmd.Flags(), config.ThisMachine())
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
	return cmd
}
