package server

import "time"

// linger is how long a goroutine of a crew waits for another job.
const linger = 10 * time.Millisecond

// crew starts each job at once, on a goroutine that has just finished one if there
// is any. Growing a new goroutine's stack takes a tenth of a short request's time.
type crew chan func()

func (c crew) start(job func()) {
	select {
	case c <- job:
	default:
		go c.workFrom(job)
	}
}

func (c crew) workFrom(job func()) {
	for idle := time.NewTimer(linger); ; {
		job()
		idle.Reset(linger)
		select {
		case job = <-c:
		case <-idle.C:
			return
		}
	}
}
