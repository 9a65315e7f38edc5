package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"electrod/internal/status"
	"electrod/server/limits"
)

// Command is a method of the socket.
type Command string

// The commands, each with its result.
const (
	ListClients Command = "clients" // []status.Client
	Kick        Command = "kick"    // Outcome
	Ban         Command = "ban"     // Outcome
	Unban       Command = "unban"   // Outcome
	ListBans    Command = "bans"    // []status.Ban
	ListPeers   Command = "peers"   // []status.Peer
	Reload      Command = "reload"  // Reloaded
	Status      Command = "status"  // status.Status
	// Checkpoint gives a path inside the data directory. What is there is deleted when the connection closes.
	Checkpoint Command = "checkpoint"
)

// Request names a command's targets.
type Request struct {
	IDs      []status.ClientID `json:"ids,omitempty"`
	Networks []netip.Prefix    `json:"networks,omitempty"`
	For      time.Duration     `json:"for,omitempty"` // a ban lasts; 0 is for ever
}

// Outcome is what a command has done.
type Outcome struct {
	Dropped  int            `json:"dropped"`
	Networks []netip.Prefix `json:"networks,omitempty"` // that were banned, or let in again
}

// Reloaded names the keys that differ from those in use.
type Reloaded struct {
	Changed     []string `json:"changed"`
	NeedRestart []string `json:"need_restart"`
}

// Server is what the commands work on.
type Server struct {
	Clients func() []status.Client
	Peers   func() []status.Peer // nil unless discovery is on
	Reload  func(context.Context) (Reloaded, error)
	Status  func() status.Status
	// Checkpoint makes one in the data directory, and gives its path.
	Checkpoint func() (string, error)
	Limiter    *limits.Limiter
	Bans       *Bans
	Log        *slog.Logger
}

func (s *Server) answer(ctx context.Context, _ *jsonrpc2.Conn, call *jsonrpc2.Request) (any, error) {
	var request Request
	if call.Params != nil {
		if err := json.Unmarshal(*call.Params, &request); err != nil {
			return nil, err
		}
	}
	switch Command(call.Method) {
	case ListClients:
		return s.Clients(), nil
	case Kick:
		return s.kick(request)
	case Ban:
		return s.ban(request)
	case Unban:
		return Outcome{Networks: request.Networks}, s.Bans.Remove(request.Networks)
	case ListBans:
		return s.Bans.List(), nil
	case ListPeers:
		if s.Peers == nil {
			return nil, errors.New("peer discovery is off; set discovery.enabled, and restart")
		}
		return s.Peers(), nil
	case Reload:
		return s.Reload(ctx)
	case Status:
		return s.Status(), nil
	}
	return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "the server has no such command; restart it"}
}

// networksOf gives each client's address, or its IPv6 /64. It fails unless all are connected.
func (s *Server) networksOf(ids []status.ClientID) (networks []netip.Prefix, err error) {
	clients := s.Clients()
	for _, id := range ids {
		i := slices.IndexFunc(clients, func(c status.Client) bool { return c.ID == id })
		if i < 0 {
			return nil, fmt.Errorf("no client has the ID %d, so nothing was done; electrod clients lists them", id)
		}
		networks = append(networks, clients[i].Network())
	}
	return networks, nil
}

func (s *Server) kick(r Request) (Outcome, error) {
	if _, err := s.networksOf(r.IDs); err != nil {
		return Outcome{}, err
	}
	dropped := s.Limiter.Kick(func(c *limits.Client) bool {
		inNetwork := slices.ContainsFunc(r.Networks, func(network netip.Prefix) bool { return network.Contains(c.IP()) })
		return inNetwork || slices.Contains(r.IDs, c.ID())
	})
	s.Log.Info("kicked clients", "count", dropped)
	return Outcome{Dropped: dropped}, nil
}

func (s *Server) ban(r Request) (Outcome, error) {
	networks, err := s.networksOf(r.IDs)
	if err != nil {
		return Outcome{}, err
	}
	networks = append(networks, r.Networks...)
	var until time.Time
	if r.For > 0 {
		until = time.Now().Add(r.For)
	}
	dropped, err := s.Bans.Add(networks, until)
	if err == nil {
		s.Log.Info("banned networks", "networks", networks, "dropped", dropped)
	}
	return Outcome{dropped, networks}, err
}
