package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"electrod/internal/size"
	"electrod/internal/testkit/rigtest"
)

// cutPower stops an ext4 file system without writing what it has in memory, and mounts it again.
func cutPower(t *testing.T, volume *rigtest.Volume) {
	const shutdown, noLogFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	canary := filepath.Join(volume.Dir, "canary")
	check(t, os.WriteFile(canary, []byte("unsynced"), 0o600))
	root, err := os.Open(volume.Dir)
	check(t, err)
	check(t, unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush))
	check(t, root.Close())
	volume.Remount()
	text, _ := os.ReadFile(canary) // it may be gone altogether
	if len(text) > 0 {
		t.Fatal("the power cut lost nothing")
	}
	check(t, os.RemoveAll(canary))
}

// POWER_CUT_LIVES sets how many indexes go through ten cuts each.
func TestPowerCutsEndInTheModelsAnswers(t *testing.T) {
	rigtest.SkipIfShort(t)
	t.Parallel()
	counts := map[string]int{}
	for seed := range uint64(rigtest.Scale(t, "POWER_CUT_LIVES", 1)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			volume := rigtest.NewVolume(t, 128*size.MiB)
			crashLife(t, seed, volume.Dir, func(_ life, phase string) {
				if phase != cleanStop {
					counts[phase]++
					cutPower(t, volume)
				}
			})
		})
	}
	t.Log(counts)
}
