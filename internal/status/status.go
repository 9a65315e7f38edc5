// Package status is what a running electrod says about itself, to the dashboard and to `electrod status`.
package status

import (
	"electrod/internal/chain"
	"electrod/internal/progress"
	"electrod/internal/size"
)

// Status is the body of GET /status.
type Status struct {
	Version  string   `json:"version"`
	Network  string   `json:"network"`
	Ready    bool     `json:"ready"`
	Problem  string   `json:"problem,omitempty"` // why it is not ready
	Faults   []string `json:"faults"`            // that keep it from being ready until somebody mends them
	Warnings []string `json:"warnings"`

	Sync    Sync    `json:"sync"`
	Node    Node    `json:"node"`
	Mempool Mempool `json:"mempool"`
	Clients Clients `json:"clients"`
	Disk    Disk    `json:"disk"`
	Memory  Memory  `json:"memory"`
	Filters Filters `json:"filters"`
	Listen  Listen  `json:"listen"`

	SilentPayments *SilentPayments `json:"silent_payments,omitempty"` // if they are on
}

// SilentPayments is how far their index has come.
type SilentPayments struct {
	Height chain.Height `json:"height"`
	Target chain.Height `json:"target"`
}

// Sync is the current phase.
type Sync struct {
	Phase       progress.Phase `json:"phase"`
	Height      chain.Height   `json:"height"`
	Target      chain.Height   `json:"target"`
	Percent     float64        `json:"percent"`
	Rate        float64        `json:"rate"` // units a second
	Unit        string         `json:"unit"`
	SecondsLeft int64          `json:"seconds_left"` // 0 if unknown
}

// Node is how the node is reached.
type Node struct {
	URL         string       `json:"url"`
	Reachable   bool         `json:"reachable"`
	Height      chain.Height `json:"height"` // as it last said
	Headers     chain.Height `json:"headers"`
	Syncing     bool         `json:"syncing"`
	BlockSource string       `json:"block_source"`
	BlockFiles  string       `json:"block_files"` // whether they are in use
	ZMQ         string       `json:"zmq"`

	Pruning *Pruning     `json:"pruning,omitempty"` // if the node is set to prune
	Choices []NodeChoice `json:"choices,omitempty"` // all of the nodes, if there are fallbacks
}

// Pruning is what the node has deleted, and what electrod does about it.
type Pruning struct {
	Height  chain.Height `json:"height"` // of its lowest block
	Managed bool         `json:"managed"`
	Fetch   string       `json:"fetch"`
	Peers   int          `json:"peers"` // that electrod itself is connected to
}

// NodeChoice is one of several nodes.
type NodeChoice struct {
	URL     string       `json:"url"`
	InUse   bool         `json:"in_use"`
	Height  chain.Height `json:"height"`
	Problem string       `json:"problem,omitempty"`
}

// Mempool is the current view's.
type Mempool struct {
	Count     int          `json:"count"`
	VSize     int64        `json:"vsize"`
	Histogram [][2]float64 `json:"fee_histogram"`
}

// Clients are the Electrum connections.
type Clients struct {
	Count int            `json:"count"`
	Names map[string]int `json:"names"` // as the clients gave them, so not to be trusted
	List  []Client       `json:"list"`  // those that have been connected longest
}

// Disk is the index's size.
type Disk struct {
	Families map[string]size.Bytes `json:"families"`
	Free     size.Bytes            `json:"free"`
}

// Memory is the process's.
type Memory struct {
	Used  size.Bytes `json:"used"`
	Limit size.Bytes `json:"limit"`
}

// Filters is their effect so far.
type Filters struct {
	Policy  string     `json:"policy"`
	Lookups int64      `json:"lookups"`
	Wasted  int64      `json:"wasted_reads"`
	Memory  size.Bytes `json:"memory"`
}

// Listen is where wallets connect.
type Listen struct {
	TCP         string `json:"tcp,omitempty"`
	TLS         string `json:"tls,omitempty"`
	Fingerprint string `json:"certificate_sha256,omitempty"`
	// Public are the connection strings of listen.public.
	Public []string `json:"public,omitempty"`
	// Connect is Electrum's connection string, for the host by which this was asked for.
	Connect string `json:"connect,omitempty"`
	// Ports are all the addresses that wallets are served at, and Ways the same as the asker could use them.
	Ports []Port `json:"ports"`
	Ways  []Way  `json:"ways"`
}

// Port is an address that is listened on.
type Port struct {
	Kind    string `json:"kind"` // "tls", "tcp", "wss" or "ws"
	Address string `json:"address"`
}

// Way is one way for a wallet to connect.
type Way struct {
	Kind    string `json:"kind"`
	Host    string `json:"host"`
	Port    string `json:"port"`
	Connect string `json:"connect"` // Electrum's connection string, or a WebSocket's URL
	Local   bool   `json:"local"`   // only this machine can use it
}
