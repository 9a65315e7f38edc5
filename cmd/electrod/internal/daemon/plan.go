package daemon

import (
	"syscall"

	"electrod/cmd/electrod/internal/config"
	"electrod/internal/size"
	"electrod/store"
	"electrod/store/elastic"
	"electrod/sync/bulk"
)

// plan divides the process's memory and file descriptors. docs/architecture.md has the table.
type plan struct {
	store store.Options

	// During the first sync nothing is read, so nearly all memory is Go's.
	syncCache  size.Bytes
	syncHeap   size.Bytes
	syncBudget bulk.Budget

	servingHeap   size.Bytes // holds the filters, the txids, the mempool and the three below
	clients       size.Bytes
	rawBlockCache size.Bytes
	answerCache   size.Bytes

	clientDescriptors int
	webDescriptors    int
}

func newPlan(c *config.Config) plan {
	const (
		code    = 28 * size.MiB // of the program and its libraries, and thread stacks
		buffers = 8 * size.MiB  // the mempool's write buffers; table writers, in the first sync
	)
	free := c.Memory - code - buffers
	var p plan
	p.store.BackgroundJobs = c.Index.BackgroundJobs
	p.store.FilterPolicy = elastic.Policy(c.Index.FilterPolicy)
	if p.store.FilterPolicy != elastic.Off {
		p.store.FilterMemory = c.Index.FilterMemory
	}
	p.divideSyncMemory(free)
	p.divideServingMemory(free - p.store.FilterMemory)
	p.divideDescriptors()
	return p
}

func (p *plan) divideSyncMemory(free size.Bytes) {
	p.syncCache = 2 * size.MiB
	p.syncHeap = (free - p.syncCache) * 95 / 100
	p.syncBudget = bulk.NewBudget(p.syncHeap)
}

// divideServingMemory shares out what the filters leave.
func (p *plan) divideServingMemory(free size.Bytes) {
	p.store.Cache = free * 21 / 100
	p.store.TxidCache = free * 14 / 100
	p.store.WriteBuffers = min(free*8/100, 128*size.MiB)

	usable := free * 90 / 100 // the C allocator wastes some
	heap := usable - p.store.Cache - p.store.TxidCache - p.store.WriteBuffers
	p.clients = heap / 2
	p.rawBlockCache = heap / 16
	p.answerCache = heap / 32
	p.servingHeap = heap + p.store.FilterMemory + p.store.TxidCache
}

// divideDescriptors gives clients only what the index cannot need. Mainnet's is about a thousand files.
func (p *plan) divideDescriptors() {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Go has raised it as far as it goes
	descriptors := int(min(limit.Cur, 1<<20))
	reserved := min(descriptors/2, 4096)
	p.store.OpenFiles = max(reserved-96, reserved/2)
	p.webDescriptors = min(max(descriptors/16, 4), 256)
	p.clientDescriptors = descriptors - reserved - p.webDescriptors
}
