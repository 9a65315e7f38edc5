package store

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"electrod/internal/silent"
)

func TestTheBytesOfTweaks(t *testing.T) {
	rows := []TweakRow{
		{3, silent.Row{Tweak: silent.PublicKey{2, 0xaa}, Hints: []silent.Hint{{1, 2, 3, 4}, {5, 6, 7, 8}}}},
		{3 + 300, silent.Row{Tweak: silent.PublicKey{3, 0xbb}, Hints: []silent.Hint{{9, 9, 9, 9}}}},
	}
	zeros := strings.Repeat("00", 31)
	twoOutputs := "03" + "02aa" + zeros + "02" + "0102030405060708" // 43 bytes
	want := twoOutputs + "ac02" + "03bb" + zeros + "01" + "09090909"
	value := encodeTweaks(rows)
	got, ok := decodeTweaks(value)
	if hex.EncodeToString(value) != want || !ok || !reflect.DeepEqual(got, rows) {
		t.Errorf("wrote %x, and read %v", value, got)
	}
	for length := 1; length < len(value); length++ {
		if _, ok := decodeTweaks(value[:length]); ok != (length == len(twoOutputs)/2) {
			t.Errorf("cut to %d bytes, it passes: %t", length, ok)
		}
	}
}
