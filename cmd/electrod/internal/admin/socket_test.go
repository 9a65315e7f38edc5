package admin

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"electrod/internal/testkit/rigtest"
)

// exhaustedListener fails at first, as in a process that has no descriptors left.
type exhaustedListener struct {
	net.Listener
	failures int
}

func (l *exhaustedListener) Accept() (net.Conn, error) {
	if l.failures > 0 {
		l.failures--
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestACheckpointIsLentAfterAFailureToAcceptAndThenDeleted(t *testing.T) {
	dataDir, err := os.Open(t.TempDir())
	rigtest.Check(t, err)
	defer dataDir.Close()
	listener, err := Listen(dataDir)
	rigtest.Check(t, err)
	log := new(rigtest.Log)
	made := filepath.Join(dataDir.Name(), "staging", "1")
	s := Server{
		Checkpoint: func() (string, error) { return made, os.MkdirAll(made, 0o700) },
		Log:        slog.New(slog.NewTextHandler(log, nil)),
	}
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { s.Serve(t.Context(), &exhaustedListener{Listener: listener, failures: 3}, dataDir.Name()) })

	dir, release, err := BorrowCheckpoint(t.Context(), dataDir.Name())
	rigtest.Check(t, err)
	_, err = os.Stat(dir)
	if err != nil || dir != made || strings.Count(log.String(), "too many open files") != 1 {
		t.Errorf("got %s and %v; want the cause logged once:\n%s", dir, err, log)
	}
	release()
	rigtest.Eventually(t, func() error {
		if _, err := os.Stat(dir); err == nil {
			return errors.New("the checkpoint is still there")
		}
		return nil
	})
}
