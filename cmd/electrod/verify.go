package main

import (
	"github.com/spf13/cobra"

	"electrod/cmd/electrod/internal/config"
	"electrod/cmd/electrod/internal/daemon"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify", Short: "Check the index against itself and against the node", Args: cobra.NoArgs,
		Long: "Read the whole index and check it against itself, compare its coins with the node's, and work out\n" +
			"a sample of blocks again from the node's data. It changes nothing, and can run beside a server.",
		Example: "  electrod verify --config /etc/electrod/config.toml --blocks 100",
	}
	blocks := cmd.Flags().Uint("blocks", 10, "how many blocks, picked at random, to work out again")
	return configured(cmd, func(cmd *cobra.Command, c *config.Config, _ []string) error {
		return daemon.New(c, version, cmd.ErrOrStderr()).Verify(cmd.Context(), int(*blocks), cmd.OutOrStdout())
	})
}
