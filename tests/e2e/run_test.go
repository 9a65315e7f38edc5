package e2e_test

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

// command runs a subcommand to its end, beside any server.
func (s server) command(name string, args ...string) (output string, err error) {
	words := slices.Concat(s.Wrapper, []string{s.Program}, rig.LastFlags([]string{name}, s.Args, args))
	out, err := exec.CommandContext(rigtest.Context(s.t), words[0], words[1:]...).CombinedOutput()
	expectNoRace(s.t, string(out))
	return string(out), err
}

func (s server) verifies() {
	s.t.Helper()
	out, err := s.command("verify", "--blocks", "30")
	if err != nil || strings.Count(out, "\nok: ") != 3 {
		s.t.Errorf("verify: %v\n%s", err, out)
	}
}

// says runs a command that must succeed or fail as given, and print the texts.
func (s server) says(ok bool, command string, texts ...string) {
	s.t.Helper()
	words := strings.Fields(command)
	ports := []string{"--listen.tcp", s.TCP, "--listen.tls", s.TLS, "--listen.http", s.HTTP}
	out, err := s.command(words[0], slices.Concat(ports, words[1:])...)
	out = strings.Join(strings.Fields(out), " ")
	for _, text := range texts {
		if (err == nil) != ok || !strings.Contains(out, text) {
			s.t.Errorf("%s: want %q; got %v: %s", command, text, err, out)
		}
	}
}

// output fails the test unless the command succeeds.
func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

// run is output with standard error included.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func needPrograms(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := exec.LookPath(name)
		rigtest.Need(t, name, err)
	}
}
