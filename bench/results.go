package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strings"

	"electrod/internal/testkit/chart"
)

const perSecond = "a second" // the one unit of which more is better

// row is one measure, by server.
type row struct {
	name, unit string
	values     map[string]float64
}

// results are in the order in which they were first measured.
type results struct {
	servers []string // electrod first
	rows    []*row
	notes   []string
}

func (r *results) add(server, name, unit string, value float64) {
	log.Printf("%s: %s: %s %s", server, name, chart.Number(value), unit)
	if !slices.Contains(r.servers, server) {
		r.servers = append(r.servers, server)
	}
	i := slices.IndexFunc(r.rows, func(r *row) bool { return r.name == name })
	if i < 0 {
		i, r.rows = len(r.rows), append(r.rows, &row{name, unit, map[string]float64{}})
	}
	r.rows[i].values[server] = value
}

func (r *results) note(format string, args ...any) {
	log.Printf(format, args...)
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// advantage is how many times better electrod did than a peer, or NaN.
func (r *results) advantage(row *row, peer string) float64 {
	ours, theirs := row.values[r.servers[0]], row.values[peer]
	switch {
	case ours <= 0 || theirs <= 0:
		return math.NaN()
	case row.unit == perSecond:
		return ours / theirs
	}
	return theirs / ours
}

func (r *results) markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n| | %s |\n|---|%s\n", strings.Join(r.servers, " | "), strings.Repeat("---|", len(r.servers)))
	for _, row := range r.rows {
		fmt.Fprintf(&out, "| %s, %s |", row.name, row.unit)
		for i, server := range r.servers {
			if value, ok := row.values[server]; ok {
				out.WriteString(" " + chart.Number(value))
			}
			if ratio := r.advantage(row, server); i > 0 && !math.IsNaN(ratio) {
				fmt.Fprintf(&out, " (%s×)", chart.Number(ratio))
			}
			out.WriteString(" |")
		}
		out.WriteString("\n")
	}
	for _, note := range r.notes {
		fmt.Fprintf(&out, "\n%s\n", note)
	}
	return out.String()
}

func (r *results) chart() []byte {
	bars := chart.Bars{Title: "How many times better electrod did: faster, or smaller", Series: r.servers[min(1, len(r.servers)):]}
	for _, row := range r.rows {
		group := chart.Group{Label: strings.ReplaceAll(row.name, "`", "")}
		for _, peer := range bars.Series {
			group.Values = append(group.Values, r.advantage(row, peer))
		}
		if len(row.values) > 1 {
			bars.Groups = append(bars.Groups, group)
		}
	}
	return bars.SVG()
}
