package electrum

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// admit lets a message through unless it needs the index while answers would not be current. It waits if they may be
// in a moment. Otherwise it writes one error and ends the session: some wallets take an error alone for an empty
// history, and show a balance of zero where they should show that they are offline.
func (r *Responder) admit(m *Message) bool {
	if r.view.NeedIndex() == nil || !m.needsIndex() {
		return true
	}
	if r.view.AwaitCurrent(r.ctx) && r.advance() != nil {
		return false
	}
	err := r.view.NeedIndex()
	if err != nil {
		r.end(cmp.Or(m.call.id, "null"), err)
	}
	return err == nil
}

// end writes an error as the session's last line.
func (r *Responder) end(id string, err error) {
	r.out.failure(id, r.wireError(err))
	r.out.raw("\n")
	r.Done = true
}

func (m *Message) needsIndex() bool {
	needed := m.call.needsIndex()
	gjson.Parse(m.batch).ForEach(func(_, member gjson.Result) bool {
		c := decodeCall(member)
		needed = needed || c.needsIndex()
		return !needed
	})
	return needed
}

func (c *call) needsIndex() bool { return c.method != nil && c.method.needs == needsIndex }
