package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"strings"
)

// A bar is one ratio in the chart.
type bar struct {
	work, peer string
	ratio      float64
}

// The chart's geometry, in pixels. Its axis is logarithmic, so the bars for twice
// as fast and twice as slow have the same length.
const (
	chartWidth = 920
	peerLeft   = 340
	ratioRight = 570
	plotLeft   = 606
	plotRight  = 900
	plotTop    = 62
	rowHeight  = 22

	lowestRatio, highestRatio = 1.0 / 32, 8.0
)

const (
	colorLess  = "#2a7ab0"
	colorMore  = "#d9731a"
	colorInk   = "#1f2328"
	colorFaint = "#59636e"
)

func position(ratio float64) float64 {
	share := math.Log(min(max(ratio, lowestRatio), highestRatio)/lowestRatio) / math.Log(highestRatio/lowestRatio)
	return plotLeft + share*(plotRight-plotLeft)
}

func (b bar) color() string {
	if b.ratio > 1 {
		return colorMore
	}
	return colorLess
}

type canvas struct{ strings.Builder }

func (c *canvas) rect(x, y, width, height float64, color string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, color)
}

func (c *canvas) text(x, y float64, anchor, color, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, color, html.EscapeString(text))
}

func writeChart(path string, bars []bar) error {
	if len(bars) == 0 {
		return errors.New("-svg: no speed or memory row ran, so there is nothing to draw")
	}
	return os.WriteFile(path, []byte(chart(bars)), 0o666)
}

func chart(bars []bar) string {
	const title = "Belay's cost over the peer's: left of 1, Belay costs less"
	var c canvas
	plotHeight := float64(len(bars) * rowHeight)
	height := plotTop + plotHeight + 12
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %.0f" width="%[1]d" height="%.0[2]f" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13">`+"\n<title>%[3]s</title>\n", chartWidth, height, title)
	c.rect(0, 0, chartWidth, height, "#fff") // for pages with a dark theme
	fmt.Fprintf(&c, `<text x="16" y="26" font-size="16" font-weight="bold" fill="%s">%s</text>`+"\n", colorInk, title)

	c.text(16, plotTop-8, "start", colorFaint, "Work")
	c.text(peerLeft, plotTop-8, "start", colorFaint, "Beside")
	c.text(ratioRight, plotTop-8, "end", colorFaint, "Ratio")
	for i := 0; i < len(bars); i += 2 {
		c.rect(8, float64(plotTop+i*rowHeight), chartWidth-16, rowHeight, "#f4f6f8")
	}
	for ratio := lowestRatio; ratio <= highestRatio; ratio *= 2 {
		label := fmt.Sprint(ratio)
		if ratio < 1 {
			label = fmt.Sprint("1/", 1/ratio)
		}
		c.rect(position(ratio)-0.5, plotTop, 1, plotHeight, "#d8dee4")
		c.text(position(ratio), plotTop-8, "middle", colorFaint, label)
	}
	c.rect(position(1)-0.5, plotTop, 1, plotHeight, colorFaint)

	for i, b := range bars {
		y := float64(plotTop + i*rowHeight)
		if i == 0 || bars[i-1].work != b.work {
			c.text(16, y+15, "start", colorInk, b.work)
		}
		c.text(peerLeft, y+15, "start", colorFaint, b.peer)
		c.text(ratioRight, y+15, "end", colorInk, formatRatio(b.ratio))
		from, to := position(min(b.ratio, 1)), position(max(b.ratio, 1))
		c.rect(from, y+5, max(to-from, 1), 12, b.color())
	}
	c.WriteString("</svg>\n")
	return c.String()
}
