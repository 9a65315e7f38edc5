package size

import "errors"

// A budget refuses memory for one of two reasons.
var (
	// ErrShort means that others hold the memory, so asking again later may help.
	ErrShort = errors.New("the server is short of memory; try again later, or ask for less at a time")
	// ErrNeverFits means that the budget is too small, whoever else holds some of it.
	ErrNeverFits = errors.New("too large for the server's memory")
)
