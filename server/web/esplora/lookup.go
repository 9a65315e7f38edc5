package esplora

import (
	"cmp"
	"net/http"
	"strconv"

	"electrod/internal/pasted"
	"electrod/query/lookup"
)

// lookUp is not Esplora's. What it is about comes in the body, so that a descriptor is in no URL and no proxy's log.
func (r *request) lookUp() (any, error) {
	options := r.http.URL.Query()
	gap, err := strconv.Atoi(cmp.Or(options.Get("gap"), strconv.Itoa(lookup.DefaultGap)))
	if err != nil || gap < 1 {
		return nil, refuse(http.StatusBadRequest, "gap must be a number from 1 to %d", lookup.MaxGap)
	}
	format := cmp.Or(options.Get("format"), "json")
	if format != "json" && format != "csv" {
		return nil, refuse(http.StatusBadRequest, "format must be json or csv")
	}
	text, err := r.readUpload(pasted.MaxLength)
	if err != nil {
		return nil, err
	}
	found, err := lookup.Run(r.ctx, r.view, lookup.Request{
		Text: string(text), Network: r.Network, Gap: gap, Stamp: options.Get("stamp"),
	})
	if err != nil || format == "json" {
		return found, err
	}
	if found.Holdings == nil {
		return nil, refuse(http.StatusBadRequest, "only addresses and wallets have a history to give as CSV")
	}
	reply := r.newBody("text/csv")
	return reply, found.WriteCSV(reply)
}
