package store

import (
	"errors"
	"os"
	"path/filepath"

	"electrod/internal/disk"
	"electrod/store/internal/rocks"
)

var errNoLinks = errors.New("data_dir is on a file system without hard links, such as exFAT, " +
	"so the index cannot be copied while it is served; stop electrod, and run the command again")

// Checkpoint makes a consistent copy of the index, of hard links, and returns the
// data directory that holds it. The caller removes that, or else the next Open does.
func (s *Store) Checkpoint() (dataDir string, err error) {
	snap := s.Snapshot()
	defer snap.Release()
	if snap.resumeState != nil {
		return "", errFirstSync
	}
	if err := disk.Need(s.dataDir, rocks.Reserve); err != nil {
		return "", err
	}
	dataDir, err = os.MkdirTemp(filepath.Join(s.dataDir, stagingDir), "checkpoint")
	if err != nil {
		return "", err
	}
	err = s.linkInto(Dir(dataDir))
	if lacksLinks(err) {
		err = errNoLinks
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dataDir))
	}
	return dataDir, nil
}

// linkInto holds commits back, as any flush must, so that the copy's tables are whole without a log.
func (s *Store) linkInto(dir string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	checkpoint, err := s.db.NewCheckpoint()
	if err != nil {
		return rocks.Classify(err)
	}
	defer checkpoint.Destroy()
	const alwaysFlush = 0
	return rocks.Classify(checkpoint.CreateCheckpoint(dir, alwaysFlush))
}
