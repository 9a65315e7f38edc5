package main

import (
	"context"
	"fmt"
	"time"

	"electrod/internal/silent"
	"electrod/internal/testkit/sender"
)

// silentSuite times a scan's arithmetic on one core, for a wallet with only the label of its change.
func (b *bench) silentSuite(ctx context.Context) error {
	receiver := sender.NewReceiver("bench")
	spendKey := silent.PublicKey(receiver.Spend.PubKey().SerializeCompressed())
	wallet, err := silent.NewWallet(new(receiver.Scan.Key.Bytes()), &spendKey, nil)
	if err != nil {
		return err
	}
	tweaks := make([]silent.PublicKey, 16*silent.BatchSize)
	for i := range tweaks {
		tweaks[i] = silent.PublicKey(sender.Key(fmt.Sprint(i)).PubKey().SerializeCompressed())
	}
	if _, err := wallet.Outputs(silent.Fastest, tweaks); err != nil { // which builds the table
		return err
	}
	name := b.builds[0].name
	for range 3 * b.rounds {
		var plain float64
		for _, path := range silent.Paths() { // the library's first
			start := time.Now()
			if _, err := wallet.Outputs(path, tweaks); err != nil {
				return err
			}
			each := time.Since(start).Seconds() * 1e6 / float64(len(tweaks))
			row := "Scanning on one core, " + path.Name
			b.results.add(name, row, "µs a row", each)
			if plain == 0 {
				plain = each
			}
			b.results.add(name, row, "times the library's speed", plain/each)
		}
	}
	return ctx.Err()
}
