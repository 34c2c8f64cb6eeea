// Package activity lists the refusals and findings in the audit log, with repeats folded.
package activity

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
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

// A log folds the findings of one state directory as they are recorded.
type log struct {
	stateDir   string
	server, id string // if set, other entries may be left out
	notes      *audit.Notes
	cursor     audit.Cursor
	groups     map[string]*group
	unseen     []*group // the group of each record since the last call of next
	problem    string   // with a line that could not be read
}

// A group is the records that are known to be repeats without decoding them, which
// would take seconds for a full log.
type group struct {
	first, previous, last []byte // lines of the log
	count                 int
	index                 int // of the last one in log.unseen
}

// open returns the log in stateDir, not yet read. With a server's name it has only that server's entries.
func open(stateDir, server string) *log {
	return &log{stateDir: stateDir, server: server, notes: audit.OpenNotes(stateDir), groups: map[string]*group{}}
}

// next reads what was recorded since the last call, and returns the entries that this
// added to, oldest first. Of more than limit it returns the latest, and reports that.
func (l *log) next(limit int) (entries []Entry, more bool, err error) {
	l.unseen = nil
	err = l.cursor.Scan(l.stateDir, func(_ string, lines iter.Seq2[int, []byte]) bool {
		for _, line := range lines {
			l.add(line)
		}
		return true
	})
	byID := map[string]Entry{}
	for i, g := range slices.Backward(l.unseen) {
		if g.index != i || g.count == 0 || l.server != "" && jsonrpc.Text(jsonrpc.Get(g.last, "server")) != l.server {
			continue
		}
		e, ok := l.entry(g)
		if later, repeat := byID[e.ID]; repeat { // records from a release that gave no ids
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
	}), more, err
}

// add counts one line of the log. Inside a JSON string the quotes of the names that it
// looks for would be escaped, so no value can pass for one.
func (l *log) add(line []byte) {
	if line[len(line)-1] != '\n' || bytes.Contains(line, []byte(`verdict":"allow"`)) {
		return
	}
	// A warning of the guard gives way to the watch's finding in the same text.
	if g := l.groups[string(idAfter(line, `replaces":"`))]; g != nil && g.count > 0 {
		g.count, g.last = g.count-1, append(g.last[:0], g.previous...)
	}
	key := idAfter(line, `"id":"`)
	if key != nil && l.id != "" && string(key) != l.id ||
		bytes.Contains(line, []byte(`approval":"asked by`)) { // the retry with the answer has its own record
		return
	}
	if key == nil { // from a release that gave none: all between the time and the arguments must be the same
		key, _, _ = bytes.Cut(line[bytes.IndexByte(line, ',')+1:], []byte(`"arguments":`))
		if bytes.Contains(line, []byte(`shell":`)) {
			shell := jsonrpc.Get(jsonrpc.Trim(line), "shell")
			key = slices.Concat(key, jsonrpc.Get(shell, "root"), jsonrpc.Get(shell, "detail"))
		}
	}
	line = jsonrpc.Trim(line)
	g := l.groups[string(key)]
	if g == nil || g.count == 0 {
		g = &group{first: bytes.Clone(line)}
		l.groups[string(key)] = g
	}
	g.previous, g.last = g.last, g.previous
	g.last = append(g.last[:0], line...)
	g.index, l.unseen = len(l.unseen), append(l.unseen, g)
	g.count++
}

// idAfter returns the string whose opening quote ends start, or nil.
func idAfter(line []byte, start string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(start))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return id
}

var shown = []audit.Outcome{audit.Refused, audit.Warned, audit.Blocked, audit.Notice}

// entry decodes a group, and reports whether it is a finding.
func (l *log) entry(g *group) (Entry, bool) {
	r, problem := audit.Parse(g.last)
	if r == nil && len(g.last) > 0 {
		l.problem = problem
		r, _ = audit.Parse(g.first)
	}
	if r == nil || !slices.Contains(shown, r.Outcome) {
		return Entry{}, false
	}
	first, _ := time.Parse(time.RFC3339Nano, jsonrpc.Text(jsonrpc.Get(g.first, "time")))
	// The record alone gives this much, for when the note has expired.
	e := Entry{
		Time: r.Time, First: first, Count: g.count, Server: r.Server, Tool: r.Tool, Argument: r.Argument,
		Verdict: r.Verdict, Outcome: r.Outcome, ApprovalID: r.ApprovalID,
		Why: strings.ReplaceAll(string(r.Verdict), "_", " "),
		Always: audit.GrantFor(audit.Call{Server: r.Server, Tool: r.Tool},
			sink.Decision{Verdict: r.Verdict, Argument: r.Argument}, "", r.Watch != nil),
	}
	if r.Token != "" {
		e.Why += fmt.Sprintf(" (%q)", r.Token)
	}
	if e.ID = r.ID; e.ID == "" {
		e.ID = l.notes.ID(r, audit.Note{Always: e.Always})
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
	l := open(stateDir, "")
	l.id = id
	entries, _, err := l.next(-1)
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == id }); i >= 0 {
		return entries[i], true, nil
	}
	return Entry{}, false, err
}
