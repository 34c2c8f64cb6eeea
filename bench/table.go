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

// A quantity is a time or an amount of memory.
type quantity interface {
	~int64
	fmt.Stringer
}

// ratioRow holds if ours is at most limit times theirs.
func ratioRow[Q quantity](work string, ours Q, baseline string, theirs Q, limit float64) row {
	ratio := float64(ours) / float64(theirs)
	r := row{work: work, ours: ours.String(), baseline: baseline, theirs: theirs.String(), result: fmt.Sprintf("%.2f×", ratio)}
	if limit != noTarget {
		r.target, r.holds = fmt.Sprintf("≤ %g×", limit), ratio <= limit
	}
	return r
}

// moreRow holds if ours takes at most limit more than theirs.
func moreRow(work string, ours elapsed, baseline string, theirs, limit elapsed) row {
	more := ours - theirs
	return row{
		work: work, ours: ours.String(), baseline: baseline, theirs: theirs.String(),
		result: more.String() + " more", target: "≤ " + limit.String() + " more", holds: more <= limit,
	}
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
type trial func() (elapsed, error)

func since(start time.Time) elapsed { return elapsed(time.Since(start)) }

const (
	minRounds = 3
	// A median of fewer rounds moves by a fifth from run to run, so a slow case gets more time.
	steadyRounds = 20
)

func enough(rounds int, spent time.Duration) bool {
	return rounds > minRounds && spent >= *budget && (rounds > steadyRounds || spent >= *budget*4)
}

// interleave returns the median of each trial. They take turns, each round in
// the opposite order, so that a busy moment weighs on all alike. The first round
// warms up and does not count.
func interleave(trials ...trial) ([]elapsed, error) {
	samples := make([][]elapsed, len(trials))
	for round, start := 0, time.Now(); !enough(round, time.Since(start)); round++ {
		for i := range trials {
			if round%2 == 1 {
				i = len(trials) - 1 - i
			}
			took, err := trials[i]()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	medians := make([]elapsed, len(trials))
	for i, s := range samples {
		medians[i] = median(s[1:])
	}
	return medians, nil
}

func median[Q quantity](samples []Q) Q {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

// compare makes one row of two trials.
func compare(work string, ours trial, baseline string, theirs trial, limit float64) ([]row, error) {
	medians, err := interleave(ours, theirs)
	if err != nil {
		return nil, err
	}
	return []row{ratioRow(work, medians[0], baseline, medians[1], limit)}, nil
}
