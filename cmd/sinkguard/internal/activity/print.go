package activity

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/text"
)

const (
	maxShown   = 1000
	pollPeriod = 200 * time.Millisecond
)

// Options are the flags of "sinkguard activity".
type Options struct {
	JSON, Follow bool
	Server       string
}

// Print writes the entries in stateDir to out, oldest first. With Follow it goes on until
// ctx ends, and writes an entry again when it repeats. tell gets remarks for the person.
func Print(ctx context.Context, out io.Writer, stateDir string, o Options, tell func(string)) error {
	log := open(stateDir, o.Server)
	for first := true; ; first = false {
		entries, more, err := log.next(maxShown)
		if err != nil {
			return err
		}
		var b strings.Builder
		for _, e := range entries {
			if o.JSON {
				line, _ := json.Marshal(e) // plain data
				fmt.Fprintln(&b, text.JSON(string(line)))
			} else {
				fmt.Fprintln(&b, e)
			}
		}
		if _, err := io.WriteString(out, b.String()); err != nil {
			return err
		}
		if first && log.problem != "" {
			tell(fmt.Sprintf("skipped a line of the audit log in %s (%s)", stateDir, log.problem))
		}
		switch {
		case more:
			tell(fmt.Sprintf("only the latest %d are shown; narrow the list with --server", maxShown))
		case first && len(entries) == 0 && o.Server != "":
			tell(fmt.Sprintf("nothing was refused or found for server %q in %s", o.Server, stateDir))
		case first && len(entries) == 0:
			tell("nothing was refused or found in " + stateDir)
		case first && !o.JSON && slices.ContainsFunc(entries, func(e Entry) bool { return e.Always != nil }):
			tell(`to let a false alarm through from now on, run "sinkguard approve --always ID"`)
		}
		if !o.Follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollPeriod):
		}
	}
}

// String returns the entry for a terminal. Excerpts are escaped and behind a margin, so
// that a value cannot pass for the rest of the text.
func (e Entry) String() string {
	const layout = "2006-01-02 15:04:05"
	outcome := string(e.Outcome)
	if e.Outcome == audit.Warned {
		outcome = "found, not refused"
	}
	if e.Count > 1 {
		outcome += fmt.Sprintf(", %d times since %s", e.Count, e.First.Local().Format(layout))
	}
	place := slices.DeleteFunc([]string{e.Server, e.Tool, e.Argument}, func(s string) bool { return s == "" })
	where := strings.Join(place, " > ")
	if e.Workspace != "" {
		where += " in " + e.Workspace
	}
	lines := []string{
		fmt.Sprintf("%s  %s  %s  %s (%s)", e.ID, e.Time.Local().Format(layout), where, e.Verdict, outcome),
		"    " + e.Why,
	}
	for _, excerpt := range e.Excerpts {
		lines = append(lines, "    │ "+excerpt)
	}
	for i, line := range lines {
		lines[i] = text.Line(line)
	}
	return strings.Join(lines, "\n")
}

// Summary counts what stateDir has recorded, in one line.
func Summary(stateDir string) string {
	entries, more, err := open(stateDir, "").next(maxShown)
	switch {
	case err != nil:
		return err.Error()
	case len(entries) == 0:
		return "nothing was refused or found"
	}
	counts := map[audit.Outcome]int{}
	for _, e := range entries {
		counts[e.Outcome] += e.Count
	}
	summary := fmt.Sprintf("%d refused, %d found but not refused", counts[audit.Refused]+counts[audit.Blocked],
		counts[audit.Warned])
	if n := counts[audit.Notice]; n > 0 {
		summary += fmt.Sprintf(", %d about the config", n)
	}
	if more {
		summary = "at least " + summary
	}
	latest := entries[len(entries)-1].Time.Local().Format("2006-01-02 15:04")
	return summary + "; the latest at " + latest + `; see "sinkguard activity"`
}
