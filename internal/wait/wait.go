// Package wait pauses a goroutine in a way that can be cancelled, and wakes one.
package wait

import (
	"context"
	"time"
)

// Sleep pauses, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
