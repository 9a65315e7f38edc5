package rigtest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"electrod/internal/testkit/model"
	"electrod/internal/testkit/rig"
)

// Move is one kind of step in a trial.
type Move struct {
	Name   string
	Weight int
	// Do reports whether it had any effect. It must leave the Walk refreshed.
	Do func() bool
	// Restarts means that connections do not survive it.
	Restarts bool
}

// Moves are those that any node allows.
func (w *Walk) Moves() []Move {
	return []Move{
		{Name: "pay", Weight: 10, Do: w.Pay},
		{Name: "replace", Weight: 4, Do: w.Replace},
		{Name: "mine", Weight: 6, Do: w.Mine},
		{Name: "reorg", Weight: 3, Do: func() bool { return w.Reorg(1 + w.Rand.IntN(7)) }},
	}
}

// Trial makes random moves against the server at addr(). After each, every answer
// and every subscriber's last status must be the model's. During each, every
// answer must come from a state that could be true, and lack nothing that
// was there before and after. settle is called once the node has moved.
func (w *Walk) Trial(steps int, moves []Move, addr func() string, settle func()) {
	t := w.t
	var deck []Move
	for _, move := range moves {
		deck = append(deck, slices.Repeat([]Move{move}, move.Weight)...)
	}
	done := map[string]int{}
	play := func(move Move) {
		hadEffect := move.Do()
		if hadEffect {
			done[move.Name]++
		}
		settle()
	}
	var steady *subscriber
	for step := range steps {
		if step%len(deck) == 0 {
			w.Rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		move := deck[step%len(deck)]
		before := w.Model
		where := fmt.Sprintf("step %d (%s)", step, move.Name)
		if move.Restarts {
			play(move)
			steady = nil
		}
		if steady == nil {
			c := Dial(t, addr())
			Eventually(t, func() error { return c.Compare(w.Model, w.Scripts...) })
			steady = w.subscribe(c)
		}
		if move.Restarts {
			continue
		}

		c := Dial(t, addr())
		late := Dial(t, addr())
		stopWatching := w.watch(Dial(t, addr()))
		racing := make(chan *subscriber, 1)
		go func() { racing <- w.subscribe(late) }()
		play(move)
		Eventually(t, func() error { return c.Compare(w.Model, w.Scripts...) })
		views := stopWatching()
		for _, view := range views {
			if err := w.possible(view, before); err != nil {
				t.Fatalf("%s: %v", where, err)
			}
		}
		racer := <-racing
		for _, s := range []*subscriber{steady, racer} {
			if err := s.check(w.Model, s == steady && move.Name == "mine"); err != nil {
				t.Fatalf("%s: %v", where, err)
			}
		}
		c.Close()
		late.Close()
	}
	for _, move := range moves {
		if done[move.Name] == 0 {
			t.Errorf("no %q had any effect", move.Name)
		}
	}
	t.Log(done)
}

// survey is one batch's answers about the walk's scripts.
type survey struct {
	tip     rig.Tip
	answers []model.Answers
	err     error
}

// watch asks without pause until stopped, and keeps each different survey.
func (w *Walk) watch(c *rig.Client) (stop func() []survey) {
	quit := make(chan struct{})
	result := make(chan []survey, 1)
	go func() {
		defer c.Close()
		seen := make([]survey, 0, 8)
		for {
			var s survey
			s.tip, s.answers, s.err = c.Survey(w.Scripts)
			if len(seen) == 0 || !reflect.DeepEqual(s, seen[len(seen)-1]) {
				seen = append(seen, s)
			}
			select {
			case <-quit:
			default:
				if s.err == nil {
					continue
				}
			}
			result <- seen
			return
		}
	}()
	return func() []survey {
		close(quit)
		return <-result
	}
}

func txids(m *model.Model, scripts []string) map[string]bool {
	ids := map[string]bool{}
	for _, script := range scripts {
		for _, item := range m.Answers(script).History {
			ids[item.TxHash] = true
		}
	}
	return ids
}

// possible rebuilds the state that a survey claims, and checks every answer against it.
func (w *Walk) possible(s survey, before *model.Model) error {
	if s.err != nil {
		return s.err
	}
	var mempool []*wire.MsgTx
	for _, a := range s.answers {
		for _, item := range a.History {
			tx := w.txs[item.TxHash]
			if item.Height <= 0 && !slices.Contains(mempool, tx) {
				mempool = append(mempool, tx)
			}
		}
	}
	claimed, err := model.New(w.chains[s.tip], mempool)
	if err != nil {
		return fmt.Errorf("an impossible view at height %d: %w", s.tip.Height, err)
	}
	shown := txids(claimed, w.Scripts)
	after := txids(w.Model, w.Scripts)
	for id := range txids(before, w.Scripts) {
		if after[id] && !shown[id] {
			return fmt.Errorf("transaction %s went missing at height %d", id, s.tip.Height)
		}
	}
	return rig.Differs(claimed, w.Scripts, s.answers)
}

// subscriber subscribes once, and afterwards only listens.
type subscriber struct {
	client *rig.Client
	tip    rig.Tip
	status map[string]string
	err    error
}

func (w *Walk) subscribe(c *rig.Client) *subscriber {
	c.Heard()
	s := &subscriber{client: c, status: map[string]string{}}
	s.err = c.Call(&s.tip, "blockchain.headers.subscribe")
	for _, script := range w.Scripts {
		var status string
		if s.err == nil {
			s.err = c.Call(&status, "blockchain.scripthash.subscribe", script)
		}
		s.status[script] = status
	}
	return s
}

// check reads the notifications so far.
// After oneBlock they must be the header, and then at most one for each script.
func (s *subscriber) check(m *model.Model, oneBlock bool) error {
	if s.err == nil {
		s.err = s.client.Call(nil, "server.features") // whatever is due is sent before the reply
	}
	told := map[string]bool{}
	heard := s.client.Heard()
	for i, n := range heard {
		var script, status string
		if len(n.Params) == 1 {
			_ = json.Unmarshal(n.Params[0], &s.tip) // a bad one fails the comparison below
			continue
		}
		_ = json.Unmarshal(n.Params[0], &script)
		_ = json.Unmarshal(n.Params[1], &status)
		if s.status[script] == status || (oneBlock && (i == 0 || told[script])) {
			return fmt.Errorf("notification %d, for %s, is a repeat or comes before the header", i, script)
		}
		s.status[script] = status
		told[script] = true
	}
	if s.err != nil {
		return s.err
	}
	for script, status := range s.status {
		want := m.Answers(script).Status
		if status != want || s.tip != rig.TipOf(m) {
			return fmt.Errorf("a subscriber was left at height %d of %d, with status %q for %s, not %q",
				s.tip.Height, m.Height(), status, script, want)
		}
	}
	return nil
}
