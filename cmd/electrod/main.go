// Command electrod is an Electrum-protocol server for a Bitcoin node.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"electrod/cmd/electrod/internal/config"
)

const description = `electrod indexes the chain of your own Bitcoin node and serves it to Electrum, ` +
	`Sparrow and other wallets.

Every flag is also a key in the --config file (node.url) and a variable (ELECTROD_NODE_URL).
A flag beats a variable, which beats the file.`

func main() {
	// A closed terminal must not end a sync. And systemd takes death by SIGHUP for a clean exit, and would not restart.
	signal.Ignore(syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills, which the index survives
	if err := run(ctx, os.Args[1:], os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "electrod:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	root := &cobra.Command{
		Use:           "electrod",
		Short:         "An Electrum-protocol server for your own Bitcoin node",
		Long:          description,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(
		serveCommand(),
		indexCommand(),
		statusCommand(),
		queryCommand(),
		clientsCommand(),
		kickCommand(),
		banCommand(),
		unbanCommand(),
		bansCommand(),
		peersCommand(),
		reloadCommand(),
		doctorCommand(),
		verifyCommand(),
		snapshotCommand(),
		restoreCommand(),
		dropIndexCommand(),
		versionCommand(),
		manualCommand(),
	)
	root.SetGlobalNormalizationFunc(config.NormalizeFlag)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return root.ExecuteContext(ctx)
}

func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if ok && cmd.Flags().Lookup("config") != nil {
		spell := func(s config.Setting) string { return "--" + s.Flag() }
		advice := config.Suggest(unknown.GetSpecifiedName(), spell)
		if advice != "" {
			return fmt.Errorf("%w%s", err, advice)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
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
