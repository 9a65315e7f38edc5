package store

import (
	"bytes"
	"errors"
	"iter"
)

// lookahead holds a scan still at each item, so that several can be merged. It must be stopped.
type lookahead[T any] struct {
	item  T
	valid bool
	err   error // that ended the scan
	pull  func() (T, bool)
	stop  func()
}

func newLookahead[T any](each func(visit func(T) error) error) *lookahead[T] {
	l := new(lookahead[T])
	l.pull, l.stop = iter.Pull(func(yield func(T) bool) {
		err := each(func(item T) error {
			if !yield(item) {
				return errEnough
			}
			return nil
		})
		if !errors.Is(err, errEnough) {
			l.err = err
		}
	})
	l.advance()
	return l
}

func (l *lookahead[T]) advance() { l.item, l.valid = l.pull() }

type keyValue struct{ key, value []byte }

// rowCursor reads ahead through a family, for one who knows which keys to expect. It must be stopped.
type rowCursor struct{ *lookahead[keyValue] }

func (r *reader) newRowCursor(f family, start []byte) rowCursor {
	return rowCursor{newLookahead(func(visit func(keyValue) error) error {
		return r.scan(f, r.readAhead, start, func(key, value []byte) (bool, error) {
			return true, visit(keyValue{key, value})
		})
	})}
}

// take moves on to a key and gives its value, which is valid until the next call, or nil if there is no such row.
// It passes over other rows, since a first sync that was interrupted may have left those of a stale chain.
func (c rowCursor) take(key []byte) ([]byte, error) {
	for c.valid && bytes.Compare(c.item.key, key) < 0 {
		c.advance()
	}
	if !c.valid || !bytes.Equal(c.item.key, key) {
		return nil, c.err
	}
	return c.item.value, nil
}
