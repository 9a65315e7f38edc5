package server

import "time"

// linger is how long a goroutine of a workerPool waits for another job.
const linger = 10 * time.Millisecond

// workerPool starts each job at once, on a goroutine that has just finished one if there
// is any. Growing a new goroutine's stack takes a tenth of a short request's time.
type workerPool chan func()

func (p workerPool) start(job func()) {
	select {
	case p <- job:
	default:
		go p.workFrom(job)
	}
}

func (p workerPool) workFrom(job func()) {
	idle := time.NewTimer(linger)
	for {
		job()
		idle.Reset(linger)
		select {
		case job = <-p:
		case <-idle.C:
			return
		}
	}
}
