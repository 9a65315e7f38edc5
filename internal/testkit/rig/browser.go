package rig

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// Browser is one page of a real Chromium, driven over the pipes of its DevTools protocol.
type Browser struct {
	cmd      *exec.Cmd
	requests *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
}

// StartBrowser keeps its profile in dir. The browser resolves no name, so it reaches only what a test serves.
func StartBrowser(program, dir string) (*Browser, error) {
	theirIn, requests, inErr := os.Pipe()
	replies, theirOut, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	defer theirIn.Close()
	defer theirOut.Close()
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+dir,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--no-proxy-server",
		"--disable-component-update", "--disable-sync", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Stderr = io.Discard // a pipe, so Wait also waits for the children that write to the profile
	cmd.WaitDelay = 10 * time.Second
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	b := &Browser{cmd: cmd, requests: requests, replies: replies, reader: bufio.NewReader(replies)}
	var page struct{ TargetID, SessionID string }
	if err := b.Call(&page, "Target.createTarget", map[string]any{"url": "about:blank"}); err != nil {
		return nil, err
	}
	err := b.Call(&page, "Target.attachToTarget", map[string]any{"targetId": page.TargetID, "flatten": true})
	b.session = page.SessionID
	return b, err
}

// Close ends the browser.
func (b *Browser) Close() {
	_ = b.requests.Close() // at which it quits
	_ = b.cmd.Wait()
	_ = b.replies.Close()
}

// Call sends one command to the page, and skips the events that come before its reply.
func (b *Browser) Call(result any, method string, params map[string]any) error {
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int            `json:"id"`
		Method  string         `json:"method"`
		Params  map[string]any `json:"params,omitempty"`
		Session string         `json:"sessionId,omitempty"`
	}{b.lastID, method, params, b.session})
	if err != nil {
		return err
	}
	_, err = b.requests.Write(append(request, 0))
	if err := errors.Join(err, b.replies.SetReadDeadline(time.Now().Add(2*time.Minute))); err != nil {
		return err
	}
	for {
		text, err := b.reader.ReadBytes(0)
		if err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
		var reply struct {
			ID            int
			Result, Error json.RawMessage
		}
		switch err := json.Unmarshal(text[:len(text)-1], &reply); {
		case err != nil:
			return err
		case reply.ID != b.lastID:
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
}

// Eval gives an expression's value as text, after awaiting it.
func (b *Browser) Eval(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	params := map[string]any{"expression": expression, "awaitPromise": true, "returnByValue": true, "userGesture": true}
	err := b.Call(&reply, "Runtime.evaluate", params)
	if reply.ExceptionDetails != nil {
		return "", fmt.Errorf("%s: %s", expression, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value), err
}
