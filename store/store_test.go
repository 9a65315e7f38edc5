package store

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/dchest/siphash"

	"electrod/internal/chain"
	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/internal/testkit/rigtest"
)

var (
	check       = rigtest.Check
	testOptions = Options{Cache: size.MiB, TxidCache: size.MiB, WriteBuffers: 4 * size.MiB, BackgroundJobs: 1}
)

func parse(t *testing.T, blocks ...*wire.MsgBlock) (parsed []*chain.Block) {
	for _, block := range blocks {
		next := new(chain.Block)
		check(t, next.Parse(chaingen.Bytes(block)))
		parsed = append(parsed, next)
	}
	return parsed
}

func genesis(t *testing.T) *chain.Block { return parse(t, chaingen.Genesis())[0] }

func expectSound(t *testing.T, s *Store) {
	t.Helper()
	snap := s.Snapshot()
	defer snap.Release()
	_, err := snap.Check(t.Context(), func(string) {})
	check(t, err)
}

// newStore applies blocks, which start with genesis, one by one.
func newStore(t *testing.T, dir string, blocks []*wire.MsgBlock, undoBlocks int) *Store {
	t.Helper()
	s, err := Open(dir, parse(t, blocks[0])[0], testOptions)
	check(t, err)
	check(t, s.CommitResumeState(nil))
	for _, block := range parse(t, blocks[1:]...) {
		_, err = s.Apply([]*chain.Block{block}, undoBlocks)
		check(t, err)
	}
	return s
}

// dump maps "family key" to each row's value, in hex.
func dump(t *testing.T, s *Store) map[string]string {
	snap := s.Snapshot()
	defer snap.Release()
	rows := map[string]string{}
	for f := range familyCount {
		if !s.has(f) {
			continue
		}
		check(t, snap.scan(f, snap.inOrder, nil, func(key, value []byte) (bool, error) {
			rows[fmt.Sprintf("%s %x", familyNames[f], key)] = hex.EncodeToString(value)
			return true, nil
		}))
	}
	return rows
}

// The worked example of docs/storage.md: mainnet's block 170, with the first payment.
func TestRowsOfBlock170(t *testing.T) {
	blocks, _ := rigtest.EarlyMainnet(t)
	s := newStore(t, t.TempDir(), blocks[:171], 1)
	defer s.Close()
	key := s.Key()
	short := func(data []byte, length int) string {
		lo, hi := siphash.Hash128(binary.LittleEndian.Uint64(key[:8]), binary.LittleEndian.Uint64(key[8:]), data)
		sum := binary.LittleEndian.AppendUint64(nil, lo)
		sum = binary.LittleEndian.AppendUint64(sum, hi)
		return hex.EncodeToString(sum[:length])
	}
	block := blocks[170]
	coinbase := block.Transactions[0].TxHash()
	payment := block.Transactions[1].TxHash()
	tip := block.BlockHash()
	script := func(i int) string {
		hash := chain.HashScript(block.Transactions[1].TxOut[i].PkScript)
		return short(hash[:], 11)
	}
	hal, satoshi := script(0), script(1)
	const tenBTC = "8094ebdc03"

	paidCoin := short(append(payment[:], 0, 0, 0, 0), 11)
	rows := dump(t, s)
	for _, row := range [][2]string{
		{"default 666f726d6174", "00000002"},
		{"default 746970", fmt.Sprintf("000000aa%x00000000000000ac000000aa0000000000000001", tip[:])},
		{fmt.Sprintf("default %x", "optional/heights"), fmt.Sprintf("00000001000000aa%x", tip[:])},
		{"headers 68000000aa", fmt.Sprintf("%x00000000aa", chaingen.Bytes(&block.Header))},
		{"txs 00000000aa", fmt.Sprintf("%x%x%x5186019302", tip[:], coinbase[:], payment[:])},
		{"recent_txids " + short(payment[:], 5) + "00000000aa", "04"},
		{"recent " + hal + "00000000aa", "05"},
		{"recent " + satoshi + "00000000aa", "07"},
		{"outpoints " + paidCoin, hal + "00000000ab00" + tenBTC},
		{"unspent " + hal + "00000000ab000000", tenBTC},
		{"unspent " + satoshi + "0000000009000000", ""}, // now spent
		{"undo 000000a9", ""}, // pruned
		{fmt.Sprintf("heights %x", tip[:]), "000000aa"},
	} {
		key, want := row[0], row[1]
		if rows[key] != want {
			t.Errorf("%s:\n got %s\nwant %s", key, rows[key], want)
		}
	}
	ninth := blocks[9].Transactions[0].TxHash()
	spentCoin := short(append(ninth[:], 0, 0, 0, 0), 11)
	want := "0221" + spentCoin + satoshi + "000000000900" + "80e497d012" + "03"
	if !strings.Contains(rows["undo 000000aa"], want) {
		t.Errorf("the undo record lacks %s: %s", want, rows["undo 000000aa"])
	}
}

func TestRollbackRestoresEveryRow(t *testing.T) {
	blocks := rigtest.Chain(chaingen.Shape{Seed: 1, Txs: 1500, TxsPerBlock: 300})
	s := newStore(t, t.TempDir(), blocks[:102], 1000)
	defer s.Close()
	before := dump(t, s)
	old := s.Snapshot()
	defer old.Release()
	_, err := s.Apply(parse(t, blocks[102:]...), 1000)
	check(t, err)
	if _, err := s.Apply(parse(t, blocks[50]), 1000); !errors.Is(err, ErrNotNext) {
		t.Errorf("a block out of place: %v", err)
	}
	for range blocks[102:] {
		_, err := s.Rollback(nil)
		check(t, err)
	}
	after := dump(t, s)
	if !maps.Equal(before, after) || old.Tip() != s.Tip() {
		t.Errorf("%d rows before and %d after, or different ones", len(before), len(after))
	}
}

func TestOnlyFamiliesThatMissHaveFilters(t *testing.T) {
	dir := t.TempDir()
	newStore(t, dir, []*wire.MsgBlock{chaingen.Genesis()}, 1).Close()
	files, _ := filepath.Glob(filepath.Join(Dir(dir), "OPTIONS-*"))
	text, err := os.ReadFile(slices.Max(files))
	check(t, err)
	sections := bytes.Split(text, []byte("[CFOptions "))
	if len(sections) != 11 || !bytes.Contains(sections[0], []byte("max_background_jobs=1\n")) {
		t.Fatalf("want ten families and one background job:\n%s", text)
	}
	prefixes := map[string]string{"recent": "11", "recent_txids": "5", "outpoints": "11", "unspent": "11"}
	for _, section := range sections[1:] {
		name, _, _ := bytes.Cut(section, []byte("]"))
		has := func(text string) bool { return bytes.Contains(section, []byte(text)) }
		prefix, filtered := prefixes[strings.Trim(string(name), `"`)]
		hasFilter := has("filter_policy=bloomfilter")
		hasPrefix := has("prefix_extractor=rocksdb.FixedPrefix." + prefix)
		if hasFilter != filtered || hasPrefix != filtered || !has("format_version=5") {
			t.Errorf("family %s:\n%s", name, section)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for key, row := range map[string]any{"format": FormatVersion + 1, "migration": [2]uint32{99, 0}} {
		dir := t.TempDir()
		s := newStore(t, dir, []*wire.MsgBlock{chaingen.Genesis()}, 1)
		b := s.newBatch()
		b.putFixed([]byte(key), row)
		check(t, b.write(durable))
		b.destroy()
		s.Close()
		expectRefusal(t, dir, ErrFormat, "upgrade electrod")
	}
}
