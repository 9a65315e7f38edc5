package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"electrod/internal/lanes"
	"electrod/store"
)

// version is also read by scripts/build-deb, and repeated in the files under deploy that name an image.
const version = "0.2.0"

// commit is set by the Makefile.
var commit string

// stampedCommit is what a plain `go build` records.
func stampedCommit() string {
	info, ok := debug.ReadBuildInfo()
	if ok {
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
		Short: "Print the version, the commit, the index format, the RocksDB and the SHA-256 code in use",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			const lines = "electrod %s\ncommit %s\nindex format %d\nRocksDB %s\nSHA-256 %s\n"
			_, err := fmt.Fprintf(cmd.OutOrStdout(), lines,
				version, cmp.Or(commit, stampedCommit()), store.FormatVersion, store.RocksDBVersion(), lanes.Path())
			return err
		},
	}
	cmd.Flags().String("config", "", "accepted, as by every command, and not read")
	return cmd
}
