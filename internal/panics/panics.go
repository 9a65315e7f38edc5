// Package panics keeps one request's panic from ending the process.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Recover turns a panic into an error. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
