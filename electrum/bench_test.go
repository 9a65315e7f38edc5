package electrum

import (
	"testing"

	"electrod/internal/size"
	"electrod/internal/testkit/chaingen"
	"electrod/query/querytest"
)

// BenchmarkAnswer times a line from its text to that of its reply.
func BenchmarkAnswer(b *testing.B) {
	chain := querytest.NewBuilder()
	for range 3 {
		chain.Pay(querytest.Owners(0, 100)...)
	}
	chain.Mine()
	f := newFixture(b, chain.Blocks)
	f.service.Apply(Settings{Limits: Limits{Batch: 100, Reply: size.MiB, Subscriptions: 100}})
	aboutUsed := func(method string) func(int) string {
		return func(i int) string { return about(chaingen.Owner(i), method) }
	}
	for _, c := range []struct{ name, line string }{
		{"one history", about(1, "get_history")},
		{"100 histories", batchLine(100, aboutUsed("get_history"))},
		{"100 unused", batchLine(100, aboutUnused("get_history"))},
		{"100 listunspent", batchLine(100, aboutUsed("listunspent"))},
		{"100 subscriptions", batchLine(100, aboutUsed("subscribe"))},
		{"one transaction", request("transaction.get", chain.Blocks[1].Transactions[0].TxHash().String())},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			session := f.service.NewSession(new(testConn))
			line := []byte(c.line)
			out := NewOutput(make([]byte, chunkSize+chunkSlack))
			for b.Loop() {
				message := Decode(line)
				responder := session.Begin(&out, func() {})
				responder.Answer(&message)
				responder.End()
				out.Take()
			}
		})
	}
}
