//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const tableHead = `| Work | Median | Baseline | Its median | Result | Target | Holds |
|---|--:|---|--:|--:|--:|---|
`

// A row is one line of the table. One without a target is there for comparison.
type row struct {
	work, ours       string
	baseline, theirs string
	result, target   string
	holds            bool
}

func (r row) String() string {
	verdict := "**no**"
	if r.target == "" {
		verdict = ""
	} else if r.holds {
		verdict = "yes"
	}
	cells := []string{r.work, r.ours, r.baseline, r.theirs, r.result, r.target, verdict}
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

// noTarget is the limit of a row that is there for comparison.
const noTarget = 0

// ratioRow holds if ours is at most limit times theirs.
func ratioRow[Q elapsed | memory](work string, ours Q, baseline string, theirs Q, limit float64) row {
	ratio := float64(ours) / float64(theirs)
	r := row{work, fmt.Sprint(ours), baseline, fmt.Sprint(theirs), fmt.Sprintf("%.2f×", ratio), "", ratio <= limit}
	if limit != noTarget {
		r.target = fmt.Sprintf("≤ %g×", limit)
	}
	return r
}

// compare prints the ratio of two trials.
func compare(work string, ours trial, baseline string, theirs trial, limit float64) {
	a, b := interleave(ours, theirs)
	fmt.Println(ratioRow(work, a, baseline, b, limit))
}

// compareExtra prints how much longer ours takes than theirs.
func compareExtra(work string, ours trial, baseline string, theirs trial, limit time.Duration) {
	a, b := interleave(ours, theirs)
	more, most := a-b, elapsed(limit)
	fmt.Println(row{work, a.String(), baseline, b.String(), more.String() + " more", "≤ " + most.String() + " more",
		more <= most})
}

// An elapsed time prints with three digits.
type elapsed time.Duration

func (e elapsed) String() string {
	value, units := float64(e), []string{"ns", "µs", "ms", "s"}
	for ; max(value, -value) >= 999.5 && len(units) > 1; units = units[1:] {
		value /= 1000
	}
	return strconv.FormatFloat(value, 'g', 3, 64) + " " + units[0]
}

// memory is in bytes.
type memory int64

func (m memory) String() string { return fmt.Sprintf("%.1f MB", float64(m)/1e6) }

// A trial does its work once, checks the outcome, and says how long the work took.
type trial func() elapsed

func since(start time.Time) elapsed { return elapsed(time.Since(start)) }

const (
	minRounds = 3
	// A median of fewer rounds moves by a fifth from run to run, so a slow case gets more time.
	steadyRounds = 20
)

func enough(rounds int, spent time.Duration) bool {
	return rounds > minRounds && spent >= *budget && (rounds > steadyRounds || spent >= *budget*4)
}

// interleave returns the medians of two trials. They take turns, each round in
// the opposite order, so that a busy moment weighs on both alike. The first round
// warms up and does not count.
func interleave(first, second trial) (elapsed, elapsed) {
	var a, b []elapsed
	for round, start := 0, time.Now(); !enough(round, time.Since(start)); round++ {
		if round%2 == 0 {
			a, b = append(a, first()), append(b, second())
		} else {
			b, a = append(b, second()), append(a, first())
		}
	}
	return median(a[1:]), median(b[1:])
}

func median[Q elapsed | memory](samples []Q) Q {
	slices.Sort(samples)
	return samples[len(samples)/2]
}
