package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const reference = "containment"

// result matches a line of go test. The suffix of the name is GOMAXPROCS.
var result = regexp.MustCompile(`(?m)^Benchmark(\S+)/([^/\s]+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op.*?(\d+) allocs/op`)

// A table holds the cases in the order in which they ran.
type table struct{ cases []*benchCase }

type benchCase struct {
	name   string
	peers  []string
	times  map[string][]float64 // of each contender, in nanoseconds, one for each round
	allocs string
}

// add reads the output of one round.
func (t *table) add(output string) {
	for _, m := range result.FindAllStringSubmatch(output, -1) {
		name, contender := m[1], m[2]
		i := slices.IndexFunc(t.cases, func(c *benchCase) bool { return c.name == name })
		if i < 0 {
			i, t.cases = len(t.cases), append(t.cases, &benchCase{name: name, times: map[string][]float64{}})
		}
		c := t.cases[i]
		if contender == reference {
			c.allocs = m[4]
		} else if !slices.Contains(c.peers, contender) {
			c.peers = append(c.peers, contender)
		}
		ns, _ := strconv.ParseFloat(m[3], 64) // The pattern admits only numbers.
		c.times[contender] = append(c.times[contender], ns)
	}
}

// String returns the table in Markdown.
func (t *table) String() string {
	var b strings.Builder
	b.WriteString("| Case | Time | Allocations | Peer's time ÷ ours |\n|---|--:|--:|---|\n")
	for _, c := range t.cases {
		ours := c.times[reference]
		if len(ours) == 0 {
			continue
		}
		var cells []string
		for _, peer := range c.peers {
			var ratios []float64
			for round := range min(len(ours), len(c.times[peer])) {
				ratios = append(ratios, c.times[peer][round]/ours[round])
			}
			cells = append(cells, fmt.Sprintf("%s %.2f", peer, median(ratios)))
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", c.name, rounded(median(ours)), c.allocs, strings.Join(cells, ", "))
	}
	return b.String()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// rounded keeps three digits of a time.
func rounded(ns float64) time.Duration {
	unit := time.Duration(1)
	for ns >= float64(1000*unit) {
		unit *= 10
	}
	return time.Duration(ns).Round(unit)
}
