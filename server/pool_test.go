package server

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// synctest fails this if a job waits for another, or if a goroutine never ends.
func TestAPoolStartsEveryJobAtOnce(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		pool := make(workerPool)
		for _, jobs := range []int{3, 50} { // the second round finds three goroutines waiting
			var started sync.WaitGroup
			started.Add(jobs)
			for range jobs {
				pool.start(func() {
					started.Done()
					started.Wait()
				})
			}
			started.Wait()
			synctest.Wait()
		}
		time.Sleep(2 * linger)
	})
}

func TestAPoolsGoroutineLingersForTheNextJob(t *testing.T) {
	for pause, want := range map[time.Duration]bool{linger / 2: true, 2 * linger: false} {
		synctest.Test(t, func(t *testing.T) {
			pool := make(workerPool)
			pool.start(func() {})
			time.Sleep(pause)
			waiting := false
			select {
			case pool <- func() {}:
				waiting = true
			default:
			}
			if waiting != want {
				t.Errorf("after %s, a goroutine is waiting: %v", pause, waiting)
			}
			time.Sleep(2 * linger)
		})
	}
}
