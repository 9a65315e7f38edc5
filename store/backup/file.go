package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"electrod/internal/disk"
	"electrod/internal/size"
)

// A file is read so far ahead of its hashing and writing.
const (
	chunkSize   = size.MiB
	chunksAhead = 3
)

// copyFile copies f between directories durably, and describes what it copied. It tells advance of each chunk.
func copyFile(ctx context.Context, from, to string, f File, advance func(size.Bytes)) (File, error) {
	if err := ctx.Err(); err != nil {
		return File{}, err
	}
	in, err := os.Open(filepath.Join(from, f.Name))
	if err != nil {
		return File{}, err
	}
	defer in.Close()
	out, err := os.OpenFile(filepath.Join(to, f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return File{}, err
	}
	sum := sha256.New()
	copied := File{Name: f.Name}
	err = readAhead(ctx, in, func(chunk []byte) error {
		sum.Write(chunk)
		if _, err := out.Write(chunk); err != nil {
			return err
		}
		disk.StartWriteback(out, int64(copied.Size), int64(len(chunk)))
		copied.Size += size.Bytes(len(chunk))
		advance(size.Bytes(len(chunk)))
		return nil
	})
	if err == nil {
		err = out.Sync()
	}
	copied.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return copied, errors.Join(err, out.Close())
}

// readAhead passes all of in to use, a chunk at a time, and meanwhile reads the next chunks.
func readAhead(ctx context.Context, in *os.File, use func(chunk []byte) error) error {
	read := make(chan []byte, chunksAhead-1)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(read)
		// One is being filled and one used, so no buffer comes round while it is in the channel.
		var buffers [chunksAhead + 1][]byte
		for turn := 0; ctx.Err() == nil; turn++ {
			buffer := &buffers[turn%len(buffers)]
			if *buffer == nil {
				*buffer = make([]byte, chunkSize)
			}
			count, err := in.Read(*buffer)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			select {
			case read <- (*buffer)[:count]:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	group.Go(func() error {
		for chunk := range read {
			if err := use(chunk); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
