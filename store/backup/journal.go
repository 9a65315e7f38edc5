package backup

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"

	"electrod/internal/disk"
)

// journalName lists the files that an unfinished copy has made durable, one on each line.
const journalName = "unfinished.jsonl"

// readJournal gives the files by name. What it cannot read is only copied again.
func readJournal(dir string) map[string]File {
	files := map[string]File{}
	text, _ := os.ReadFile(filepath.Join(dir, journalName))
	for line := range bytes.Lines(text) {
		var f File
		if err := json.Unmarshal(line, &f); err == nil {
			files[f.Name] = f
		}
	}
	return files
}

// journal is safe for concurrent use.
type journal struct {
	mu   sync.Mutex
	file *os.File
}

// startJournal replaces any earlier journal with one that lists only kept.
func startJournal(dir string, kept []File) (*journal, error) {
	var text bytes.Buffer
	for _, f := range kept {
		if err := json.NewEncoder(&text).Encode(f); err != nil {
			return nil, err
		}
	}
	path := filepath.Join(dir, journalName)
	if err := disk.WriteFile(path, text.Bytes(), 0o600); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	return &journal{file: file}, err
}

// add does not sync, since a lost line costs only one file's copying.
func (j *journal) add(f File) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return json.NewEncoder(j.file).Encode(f)
}

func (j *journal) close() { _ = j.file.Close() }

func removeJournal(dir string) error {
	if err := os.Remove(filepath.Join(dir, journalName)); err != nil {
		return err
	}
	return disk.Sync(dir)
}
