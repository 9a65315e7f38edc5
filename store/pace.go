package store

import (
	"context"
	"time"

	"electrod/internal/size"
	"electrod/internal/wait"
)

// pacer slows background work down to a rate, by pausing for the bytes that it has read and written.
type pacer struct {
	ctx   context.Context
	rate  size.Bytes // each second; 0 for no limit
	owed  size.Bytes
	total size.Bytes
}

// spend also fails once the context has ended.
func (p *pacer) spend(amount size.Bytes) error {
	const pausesASecond = 20
	p.owed += amount
	p.total += amount
	if p.rate == 0 || p.owed < p.rate/pausesASecond {
		return p.ctx.Err()
	}
	seconds := float64(p.owed) / float64(p.rate)
	p.owed = 0
	return wait.Sleep(p.ctx, time.Duration(seconds*float64(time.Second)))
}
