package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
)

// floorFunc times the least that a first sync could take.
type floorFunc func(context.Context, *rig.RPC, chain.Height) (time.Duration, error)

// fetchFunc gets one block, into a buffer that it may reuse.
type fetchFunc func(ctx context.Context, hash string, buf *bytes.Buffer) error

// restFloor times what no indexer can avoid: reading every block over REST and
// hashing half its bytes, which is about the share that txids cover.
func restFloor(ctx context.Context, node *rig.RPC, tip chain.Height) (time.Duration, error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	defer client.CloseIdleConnections()
	return timeEachBlock(ctx, node, tip, func(ctx context.Context, hash string, buf *bytes.Buffer) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, node.URL()+"/rest/block/"+hash+".bin", http.NoBody)
		if err == nil {
			err = download(client, req, buf)
		}
		sha256.Sum256(buf.Bytes()[:buf.Len()/2])
		return err
	})
}

// rpcFloor times only the fetching of every block over RPC, without decoding the replies.
func rpcFloor(ctx context.Context, node *rig.RPC, tip chain.Height) (time.Duration, error) {
	cookie, err := os.ReadFile(node.CookieFile)
	if err != nil {
		return 0, err
	}
	user, password, _ := strings.Cut(string(cookie), ":")
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	defer client.CloseIdleConnections()
	return timeEachBlock(ctx, node, tip, func(ctx context.Context, hash string, buf *bytes.Buffer) error {
		body := strings.NewReader(`{"id":0,"method":"getblock","params":["` + hash + `",0]}`)
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, node.URL(), body)
		if err != nil {
			return err
		}
		req.SetBasicAuth(user, password)
		return download(client, req, buf)
	})
}

func download(client *http.Client, req *http.Request, buf *bytes.Buffer) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", req.URL, resp.Status)
	}
	buf.Reset()
	_, err = buf.ReadFrom(resp.Body)
	return err
}

// timeEachBlock runs fetch on as many goroutines as electrod would. Listing the hashes is not timed.
func timeEachBlock(ctx context.Context, node *rig.RPC, tip chain.Height, fetch fetchFunc) (time.Duration, error) {
	hashes := make([]string, tip+1)
	for height := range hashes {
		if err := node.Call(ctx, &hashes[height], "getblockhash", height); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(runtime.GOMAXPROCS(0)+2, 8) {
		group.Go(func() error {
			var buf bytes.Buffer
			for {
				next := int(taken.Add(1)) - 1
				if next >= len(hashes) {
					return nil
				}
				if err := fetch(ctx, hashes[next], &buf); err != nil {
					return err
				}
			}
		})
	}
	err := group.Wait()
	return time.Since(start), err
}
