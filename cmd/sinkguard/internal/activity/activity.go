// Package activity lists the refusals and findings in the audit log, with repeats folded.
package activity

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/sink"
)

// An Entry is a finding and its repeats.
type Entry struct {
	ID        string        `json:"id"`
	Time      time.Time     `json:"time"` // of the latest
	Server    string        `json:"server"`
	Tool      string        `json:"tool"`
	Argument  string        `json:"argument"`
	Verdict   sink.Verdict  `json:"verdict"`
	Outcome   audit.Outcome `json:"outcome"`
	Count     int           `json:"count"`
	First     time.Time     `json:"first"`
	Workspace string        `json:"workspace,omitempty"`
	Why       string        `json:"why"`
	Excerpts  []string      `json:"excerpts,omitempty"` // oldest first
	// Always is the rule that "sinkguard approve --always" would keep, if there is one.
	Always *approval.Grant `json:"always,omitempty"`
	// ApprovalID is that of the latest, if it waited for a person.
	ApprovalID string `json:"approval_id,omitempty"`
}

// A Log folds the findings of one state directory as they are recorded.
type Log struct {
	stateDir string
	notes    *audit.Notes
	cursor   audit.Cursor
	groups   map[string]*group
	unseen   []*group // the group of each record since the last call of Next
}

// A group is the records that are known to be repeats without decoding them, which
// would take seconds for a full log.
type group struct {
	first, last []byte // lines of the log
	count       int
	index       int // of the last one in Log.unseen
}

// Open returns the log in stateDir, not yet read.
func Open(stateDir string) *Log {
	return &Log{stateDir: stateDir, notes: audit.OpenNotes(stateDir), groups: map[string]*group{}}
}

// Next reads what was recorded since the last call, and returns the entries that this
// added to, oldest first. Of more than limit it returns the latest, and reports that.
// With a server's name it returns only that server's.
func (l *Log) Next(server string, limit int) (entries []Entry, more bool, err error) {
	return l.next(limit, func(line []byte) bool {
		return server == "" || jsonrpc.Text(jsonrpc.Get(line, "server")) == server
	})
}

// next is Next for the groups whose last line is wanted. No other is decoded.
func (l *Log) next(limit int, wanted func(line []byte) bool) (entries []Entry, more bool, err error) {
	l.unseen = nil
	if err := l.cursor.Scan(l.stateDir, l.add); err != nil {
		return nil, false, err
	}
	byID := map[string]Entry{}
	for i, g := range slices.Backward(l.unseen) {
		if g.index != i || !wanted(g.last) {
			continue
		}
		e, ok := l.entry(g)
		if later, repeat := byID[e.ID]; repeat {
			later.Count += e.Count
			if e.First.Before(later.First) {
				later.First = e.First
			}
			byID[e.ID] = later
		} else if more = ok && len(byID) == limit; more {
			break
		} else if ok {
			byID[e.ID] = e
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Entry) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID))
	}), more, nil
}

var idKey = []byte(`"id":"`)

// add counts one line of the log. Inside a JSON string the quotes of the names that it
// looks for would be escaped, so no value can pass for one.
func (l *Log) add(line []byte) {
	head, rest, _ := bytes.Cut(line, []byte(`"arguments":`))
	if bytes.Contains(head, []byte(`"verdict":"allow"`)) || bytes.Contains(head, []byte(`"outcome":"allowed"`)) ||
		bytes.Contains(line, []byte(`"approval":"asked by`)) { // the retry with the answer has its own record
		return
	}
	var key []byte
	if _, id, ok := bytes.Cut(head, idKey); ok {
		key, _, _ = bytes.Cut(id, []byte(`"`))
	} else if _, key, _ = bytes.Cut(head, []byte(",")); bytes.Contains(rest, []byte(`"shell":`)) {
		shell := jsonrpc.Get(line, "shell") // from a release that gave no ids
		key = slices.Concat(key, jsonrpc.Get(shell, "root"), jsonrpc.Get(shell, "detail"))
	}
	g := l.groups[string(key)]
	switch {
	case g == nil:
		g = &group{first: bytes.Clone(line)}
		g.last, l.groups[string(key)] = g.first, g
	case g.count == 1:
		g.last = bytes.Clone(line)
	default:
		g.last = append(g.last[:0], line...)
	}
	g.index, l.unseen = len(l.unseen), append(l.unseen, g)
	g.count++
}

func timeOf(line []byte) time.Time {
	_, rest, _ := bytes.Cut(line, []byte(`"time":`))
	written, _, _ := bytes.Cut(rest, []byte(","))
	at, _ := time.Parse(time.RFC3339Nano, string(bytes.Trim(written, ` "}`)))
	return at
}

var shown = []audit.Outcome{audit.Refused, audit.Warned, audit.Blocked, audit.Notice}

// entry decodes a group, and reports whether it is a finding.
func (l *Log) entry(g *group) (Entry, bool) {
	r := audit.Decode(g.last)
	if r == nil || !slices.Contains(shown, r.Outcome) {
		return Entry{}, false
	}
	// The record alone gives this much, for when the note has expired.
	e := Entry{
		Time: r.Time, First: timeOf(g.first), Count: g.count, Server: r.Server, Tool: r.Tool, Argument: r.Argument,
		Verdict: r.Verdict, Outcome: r.Outcome, ApprovalID: r.ApprovalID,
		Why: strings.ReplaceAll(string(r.Verdict), "_", " "),
		Always: audit.GrantFor(audit.Call{Server: r.Server, Tool: r.Tool},
			sink.Decision{Verdict: r.Verdict, Argument: r.Argument}, "", r.Watch != nil),
	}
	if r.Token != "" {
		e.Why += fmt.Sprintf(" (%q)", r.Token)
	}
	if e.ID = r.ID; e.ID == "" {
		e.ID = l.notes.ID(r, e.Always)
	}
	if note, ok := l.notes.Get(e.ID); ok {
		e.Why, e.Always = cmp.Or(note.Why, e.Why), note.Always
		for _, excerpt := range note.Excerpts {
			e.Excerpts = append(e.Excerpts, excerpt.Text)
		}
	}
	if e.Always != nil {
		e.Workspace = e.Always.Workspace
	}
	if s := r.Shell; s != nil {
		e.Workspace, e.Why, e.ApprovalID, e.Argument = s.Root, s.Detail, s.ApprovalID, "command"
		if s.Path != "" {
			e.Argument = "path"
		}
		if sent := cmp.Or(s.Command, s.Path); sent != "" {
			e.Excerpts = []string{audit.Shorten(sent, "")}
		}
	}
	return e, true
}

// Find returns the entry with the given id.
func Find(stateDir, id string) (entry Entry, found bool, err error) {
	entries, _, err := Open(stateDir).next(-1, func(line []byte) bool {
		_, rest, hasID := bytes.Cut(line, idKey)
		return !hasID || bytes.HasPrefix(rest, []byte(id))
	})
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return entries[i], true, nil
	}
	return Entry{}, false, err
}
