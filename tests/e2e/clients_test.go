package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

var building sync.Mutex

// buildClient copies a project from testdata to the cache, runs its tool there, and returns the directory.
func buildClient(t *testing.T, name, tool string, args ...string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	needPrograms(t, tool)
	dir, err := filepath.Abs(filepath.Join("..", "..", ".cache", "clients", name))
	check(t, err)
	check(t, os.MkdirAll(dir, 0o700))
	output(t, exec.Command("cp", "-Rp", filepath.Join("testdata", name)+"/.", dir))
	cmd := exec.CommandContext(t.Context(), tool, args...)
	cmd.Dir = dir
	output(t, cmd)
	return dir
}

func TestLibraryClients(t *testing.T) {
	skipIfShort(t, nothingToRace)
	for _, c := range []struct {
		name, protocol string
		command        func(t *testing.T, s server) []string
	}{
		{"BDK's electrum-client", "1.6", func(t *testing.T, s server) []string {
			dir := buildClient(t, "bdk", "cargo", "build", "--quiet")
			return []string{filepath.Join(dir, "target", "debug", "bdk-client"), s.TCP}
		}},
		{"mempool's electrum-client", "1.4", func(t *testing.T, s server) []string {
			dir := buildClient(t, "npm", "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts")
			return []string{"node", filepath.Join(dir, "client.js"), s.TLS}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			blocks := smallChain()
			owner := chaingen.Owner(2)
			s := serve(t, &rigtest.Bitcoind(t, rig.NodeOptions{ZMQ: true}, blocks).RPC)
			payment := pay(coinbaseCoin(t, blocks, 20), owner, 1000)
			command := append(c.command(t, s), fmt.Sprintf("%x", owner.Script()), hexOfWire(payment))

			var report struct {
				model.Answers
				Protocol, Sent  string
				Height, Checked int
			}
			printed := output(t, exec.CommandContext(rigtest.Context(t), command[0], command[1:]...))
			check(t, json.Unmarshal(printed, &report))
			m := rigtest.Model(t, blocks, payment)
			if c.protocol == "1.6" { // BDK's client sorts coins by value
				order := m.Answers(scriptOf(owner)).Unspent
				slices.SortFunc(report.Unspent, func(a, b model.Unspent) int {
					return slices.Index(order, a) - slices.Index(order, b)
				})
			}
			report.Normalise()
			check(t, rig.Differs(m, []string{scriptOf(owner)}, []model.Answers{report.Answers}))
			proofsChecked := report.Checked == len(report.History)-1 && report.Checked >= 10
			sent := report.Sent == payment.TxHash().String()
			if report.Protocol != c.protocol || !sent || report.Height != m.Height() || !proofsChecked {
				t.Errorf("%+v", report)
			}
		})
	}
}
