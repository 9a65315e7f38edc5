package store

import (
	"errors"
	"os"
	"path/filepath"

	"electrod/internal/disk"
)

// Checkpoint makes a consistent copy of the index, of hard links, and returns the
// data directory that holds it. The caller removes that, or else the next Open does.
func (s *Store) Checkpoint() (dataDir string, err error) {
	snap := s.Snapshot()
	defer snap.Release()
	if snap.progress != nil {
		return "", errFirstSync
	}
	if err := disk.Need(s.dataDir, reserve); err != nil {
		return "", err
	}
	if dataDir, err = os.MkdirTemp(filepath.Join(s.dataDir, stagingDir), "checkpoint"); err != nil {
		return "", err
	}
	checkpoint, err := s.db.NewCheckpoint()
	if err == nil {
		defer checkpoint.Destroy()
		err = checkpoint.CreateCheckpoint(Dir(dataDir), 0) // 0: flush, so that little is left in the log
	}
	if err != nil {
		return "", errors.Join(classify(err), os.RemoveAll(dataDir))
	}
	return dataDir, nil
}
