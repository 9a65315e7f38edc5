package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"electrod/store"
)

const version = "0.1.0"

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "electrod %s\nindex format %d\n", version, store.FormatVersion)
			return err
		},
	}
	cmd.Flags().String("config", "", "accepted, as by every command, and not read")
	return cmd
}
