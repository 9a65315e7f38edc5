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
	syncCache, syncHeap size.Bytes
	syncBudget          bulk.Budget

	servingHeap size.Bytes // heap, the filters and the txids

	heap          size.Bytes // while serving, besides the filters and txids; holds the mempool and the three below
	clients       size.Bytes
	rawBlockCache size.Bytes
	answerCache   size.Bytes

	clientDescriptors, webDescriptors int
}

func newPlan(c *config.Config) plan {
	const (
		code    = 28 * size.MiB // of the program and its libraries, and thread stacks
		scratch = 8 * size.MiB  // the mempool's write buffers; table writers, in the first sync
	)
	free := c.Memory - code - scratch
	p := plan{syncCache: 2 * size.MiB}
	p.syncHeap = (free - p.syncCache) * 95 / 100
	p.syncBudget = bulk.NewBudget(p.syncHeap)
	filters := c.Index.FilterMemory
	if c.Index.FilterPolicy == string(elastic.Off) {
		filters = 0
	}
	free -= filters
	p.store = store.Options{
		Cache: free * 22 / 100, TxidCache: free * 13 / 100, WriteBuffers: min(free*8/100, 128*size.MiB), BackgroundJobs: c.Index.BackgroundJobs,
		FilterPolicy: elastic.Policy(c.Index.FilterPolicy), FilterMemory: filters,
	}
	p.heap = free*90/100 - p.store.Cache - p.store.TxidCache - p.store.WriteBuffers // the C allocator wastes some
	p.servingHeap = p.heap + filters + p.store.TxidCache
	p.clients, p.rawBlockCache, p.answerCache = p.heap/2, p.heap/16, p.heap/32

	// Mainnet's index is about a thousand files. Clients get only what it cannot need.
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Go has raised it as far as it goes
	descriptors := int(min(limit.Cur, 1<<20))
	reserved := min(descriptors/2, 4096)
	p.store.OpenFiles, p.webDescriptors = max(reserved-96, reserved/2), min(descriptors/16, 256)
	p.clientDescriptors = descriptors - reserved
	return p
}
