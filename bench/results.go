package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"time"

	"electrod/internal/size"
	"electrod/internal/testkit/chart"
)

const perSecond = "a second" // the one unit of which more is better

// row is one measure.
type row struct {
	name    string
	unit    string
	samples map[string][]float64 // by server
}

// value is the median of a server's samples, or NaN if it has none.
func (r *row) value(server string) float64 {
	sorted := slices.Sorted(slices.Values(r.samples[server]))
	count := len(sorted)
	if count == 0 {
		return math.NaN()
	}
	return (sorted[(count-1)/2] + sorted[count/2]) / 2
}

// results are in the order in which they were first measured.
type results struct {
	servers []string // electrod first
	rows    []*row
	notes   []string
}

// add records one round's sample.
func (r *results) add(server, name, unit string, value float64) {
	log.Printf("%s: %s: %s %s", server, name, chart.Number(value), unit)
	if !slices.Contains(r.servers, server) {
		r.servers = append(r.servers, server)
	}
	i := r.find(name, unit)
	if i < 0 {
		i = len(r.rows)
		r.rows = append(r.rows, &row{name, unit, map[string][]float64{}})
	}
	samples := r.rows[i].samples
	samples[server] = append(samples[server], value)
}

// find gives a row's index, or -1.
func (r *results) find(name, unit string) int {
	return slices.IndexFunc(r.rows, func(r *row) bool { return r.name == name && r.unit == unit })
}

// value is a server's figure in a row, or NaN.
func (r *results) value(server, name, unit string) float64 {
	i := r.find(name, unit)
	if i < 0 {
		return math.NaN()
	}
	return r.rows[i].value(server)
}

// note adds a remark below the table, once.
func (r *results) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(r.notes, text) {
		log.Print(text)
		r.notes = append(r.notes, text)
	}
}

// advantage is how many times better electrod did than another server, or NaN.
func (r *results) advantage(row *row, other string) float64 {
	ours := row.value(r.servers[0])
	theirs := row.value(other)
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
	fmt.Fprintf(&out, "\n| | %s |\n", strings.Join(r.servers, " | "))
	fmt.Fprintf(&out, "|---|%s\n", strings.Repeat("---|", len(r.servers)))
	for _, row := range r.rows {
		fmt.Fprintf(&out, "| %s, %s |", row.name, row.unit)
		for _, server := range r.servers {
			fmt.Fprintf(&out, " %s |", r.cell(row, server))
		}
		out.WriteString("\n")
	}
	for _, note := range r.notes {
		fmt.Fprintf(&out, "\n%s\n", note)
	}
	return out.String()
}

// cell is a server's figure, and how many times better electrod did.
func (r *results) cell(row *row, server string) string {
	value := row.value(server)
	if math.IsNaN(value) {
		return ""
	}
	ratio := r.advantage(row, server)
	if server == r.servers[0] || math.IsNaN(ratio) {
		return chart.Number(value)
	}
	return fmt.Sprintf("%s (%s×)", chart.Number(value), chart.Number(ratio))
}

func (r *results) chart() []byte {
	bars := chart.Bars{Title: "How many times better electrod did: faster, or smaller", Series: r.servers[1:]}
	for _, row := range r.rows {
		group := chart.Group{Label: strings.ReplaceAll(row.name, "`", "") + ", " + row.unit}
		for _, other := range bars.Series {
			group.Values = append(group.Values, r.advantage(row, other))
		}
		if len(row.samples) > 1 {
			bars.Groups = append(bars.Groups, group)
		}
	}
	return bars.SVG()
}

func mib(amount size.Bytes) float64 { return float64(amount) / float64(size.MiB) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
