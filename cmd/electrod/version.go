package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"electrod/store"
)

// version is also read by scripts/build-deb, and repeated in the files under deploy that name an image.
const version = "0.1.0"

// commit is set by the Makefile.
var commit string

// stampedCommit is what a plain `go build` records.
func stampedCommit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return "unknown"
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version, the commit, the index format and the RocksDB in use",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "electrod %s\ncommit %s\nindex format %d\nRocksDB %s\n",
				version, cmp.Or(commit, stampedCommit()), store.FormatVersion, store.RocksDBVersion())
			return err
		},
	}
	cmd.Flags().String("config", "", "accepted, as by every command, and not read")
	return cmd
}
