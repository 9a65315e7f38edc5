// Package rig runs real nodes, wallets and electrod itself on loopback, for
// tests, the demo and the benchmark.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Process is a child program whose output goes to a file.
type Process struct {
	cmd     *exec.Cmd
	logFile string
	done    chan struct{}
}

// StartProcess runs a program, appending its output to logFile.
func StartProcess(logFile, program string, args ...string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{cmd: exec.Command(program, args...), logFile: logFile, done: make(chan struct{})}
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.done)
	}()
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns once the process has ended.
func (p *Process) Wait() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Stop asks the process to end, and kills it if a minute is not enough.
func (p *Process) Stop() *os.ProcessState {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	select {
	case <-p.done:
		return p.Wait()
	case <-time.After(time.Minute):
		return p.Kill()
	}
}

// Kill ends the process with SIGKILL.
func (p *Process) Kill() *os.ProcessState {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	return p.Wait()
}

// Log is everything written to the log file so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Await repeats check until it passes, the process ends or ctx does.
func (p *Process) Await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-p.done:
			err = fmt.Errorf("ended (%s): %w", p.Wait(), err)
		case <-ctx.Done():
		}
		log := p.Log()
		return fmt.Errorf("waiting for %s: %w\n%s", p.cmd.Path, err, log[max(0, len(log)-4000):])
	}
}
