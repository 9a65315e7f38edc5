package blockfiles

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"
	"time"

	"electrod/internal/disk"
)

// The saved file is its owner, a count of files, a savedFile for each, the entries, and a CRC-32 of all that.
// Numbers are little-endian. One that does not fit in any way is passed over, which costs a scan.
const (
	savedFormat = "electrod block positions 1\n"
	entrySize   = len(key{}) + 2 + 4
)

type savedFile struct {
	Number  fileNumber
	Scanned stamp
	End     int64
}

// owner ties positions to one node's directory. Each file's stamp does the rest, should two nodes have a key of zeros.
func (d *Dir) owner() []byte {
	return slices.Concat([]byte(savedFormat), d.key[:], d.magic[:], []byte(d.Path), []byte{0})
}

func (f *Files) save() {
	if !f.unsaved {
		return
	}
	f.saved = time.Now()
	err := disk.WriteFile(f.options.Saved, f.encode(), 0o600)
	f.unsaved = err != nil
	if err != nil {
		_ = os.Remove(f.options.Saved + ".new") // the disk may be full
		f.sayUnsaved.Do(func() {
			f.options.Log.Warn("the positions of blocks cannot be saved, so the next start will scan again", "error", err)
		})
	}
}

func (f *Files) encode() []byte {
	files := make([]savedFile, len(f.files))
	for i, file := range f.files {
		files[i] = savedFile{file.number, file.scanned, file.end}
	}
	data := binary.LittleEndian.AppendUint32(f.dir.owner(), uint32(len(files)))
	data, _ = binary.Append(data, binary.LittleEndian, files) // fails only for a type without a fixed size

	f.mu.RLock()
	defer f.mu.RUnlock()
	data = slices.Grow(data, f.positions.used*entrySize+crc32.Size)
	for e := range f.positions.all() {
		data = append(data, e.key[:]...)
		data = binary.LittleEndian.AppendUint16(data, uint16(e.file))
		data = binary.LittleEndian.AppendUint32(data, e.offset)
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// load gives nothing unless the file is intact, and was saved for dir.
func load(path string, dir *Dir) (files []*fileState, positions table) {
	data, err := os.ReadFile(path)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, table{}
	}
	data, ours := bytes.CutPrefix(data[:end], dir.owner())
	if !ours || len(data) < 4 {
		return nil, table{}
	}
	count := min(binary.LittleEndian.Uint32(data), 1<<16)
	saved := make([]savedFile, count)
	read, err := binary.Decode(data[4:], binary.LittleEndian, saved)
	entries := data[4+read:]
	if err != nil || len(entries)%entrySize != 0 {
		return nil, table{}
	}
	for _, file := range saved {
		files = append(files, &fileState{number: file.Number, scanned: file.Scanned, end: file.End})
	}
	positions.reserve(len(entries) / entrySize)
	for e := range slices.Chunk(entries, entrySize) {
		numbers := e[len(key{}):]
		positions.add(entry{key(e), fileNumber(binary.LittleEndian.Uint16(numbers)), binary.LittleEndian.Uint32(numbers[2:])})
	}
	return files, positions
}
