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
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, node.URL(), strings.NewReader(`{"id":0,"method":"getblock","params":["`+hash+`",0]}`))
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
func timeEachBlock(ctx context.Context, node *rig.RPC, tip chain.Height, fetch func(context.Context, string, *bytes.Buffer) error) (time.Duration, error) {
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
		group.Go(func() (err error) {
			var buf bytes.Buffer
			for n := taken.Add(1); n <= int64(len(hashes)) && err == nil; n = taken.Add(1) {
				err = fetch(ctx, hashes[n-1], &buf)
			}
			return err
		})
	}
	err := group.Wait()
	return time.Since(start), err
}
