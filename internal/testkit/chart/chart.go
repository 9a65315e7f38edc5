// Package chart draws grouped bars as SVG, for the manual.
package chart

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// Group is one bar for each series. NaN leaves a bar out.
type Group struct {
	Label  string
	Values []float64
}

// Bars is a chart with a logarithmic axis, on which bars grow from 1.
type Bars struct {
	Title  string
	Series []string
	Groups []Group
}

const (
	width     = 900.0
	left      = 340.0 // margin, for the labels
	right     = 60.0
	top       = 70.0
	barHeight = 13.0
)

const (
	svgTag  = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" font-family="sans-serif" font-size="12">`
	textTag = `<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`
	rectTag = `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`
)

var colours = []string{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#555555", "#56b4e9"}

// SVG draws the chart on white, so that it reads on a dark page too.
func (c Bars) SVG() []byte {
	low, high := 0.0, 0.5 // in powers of ten
	for _, g := range c.Groups {
		for _, v := range g.Values {
			if v > 0 {
				low = min(low, math.Log10(v)-0.3)
				high = max(high, math.Log10(v))
			}
		}
	}
	x := func(power float64) float64 { return left + (power-low)/(high-low)*(width-left-right) }
	groupHeight := barHeight*float64(len(c.Series)) + 10
	height := top + groupHeight*float64(len(c.Groups)) + 30

	var out bytes.Buffer
	text := func(x, y float64, anchor, content string) {
		fmt.Fprintf(&out, textTag+"\n", x, y, anchor, html.EscapeString(content))
	}
	box := func(x, y, w, h float64, colour string) {
		fmt.Fprintf(&out, rectTag+"\n", x, y, w, h, colour)
	}
	fmt.Fprintf(&out, svgTag+"\n", width, height)
	box(0, 0, width, height, "white")
	text(width/2, 22, "middle", c.Title)
	for i, name := range c.Series {
		const legendStep = 140
		at := (width + legendStep*float64(2*i-len(c.Series))) / 2
		box(at, 38, 12, 12, colours[i%len(colours)])
		text(at+18, 48, "start", name)
	}
	for power := math.Ceil(low); power <= high; power++ {
		box(x(power), top-5, 1, height-top-20, "#cccccc")
		text(x(power), height-10, "middle", fmt.Sprintf("%g×", math.Pow(10, power)))
	}
	for i, g := range c.Groups {
		y := top + float64(i)*groupHeight
		text(left-10, y+groupHeight/2, "end", g.Label)
		for j, v := range g.Values {
			if v > 0 {
				from := x(min(0, math.Log10(v)))
				to := x(max(0, math.Log10(v)))
				box(from, y+float64(j)*barHeight, max(to-from, 1), barHeight-2, colours[j%len(colours)])
				text(to+4, y+float64(j+1)*barHeight-3, "start", Number(v)+"×")
			}
		}
	}
	out.WriteString("</svg>\n")
	return out.Bytes()
}

// Number gives three significant digits, without an exponent.
func Number(v float64) string {
	if v == 0 {
		return "0"
	}
	scale := int(math.Floor(math.Log10(math.Abs(v)))) - 2
	return fmt.Sprintf("%.*f", max(0, -scale), math.Round(v/math.Pow10(scale))*math.Pow10(scale))
}
