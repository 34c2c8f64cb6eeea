package audit

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/atomicfile"
)

const (
	// NoteLifetime is how long an excerpt is kept.
	NoteLifetime = 72 * time.Hour

	maxNotes    = 1000
	maxExcerpts = 3
	// refreshTime is how long a process takes a note that it wrote to be still there.
	refreshTime = time.Minute
)

// A Note holds what a person needs to judge a finding, and the log must not: pieces of
// values. It is a private file in state_dir/activity, named for the finding's id.
type Note struct {
	Why      string          `json:"why"`
	Excerpts []Excerpt       `json:"excerpts,omitempty"` // the latest different ones, oldest first
	Always   *approval.Grant `json:"always,omitempty"`   // the narrowest rule that lifts the finding
}

// An Excerpt is a short piece of a refused value.
type Excerpt struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// Notes is the store of notes in one state directory. It is safe for concurrent use.
// Failure to write a note loses only that note.
type Notes struct {
	dir  string
	salt func() []byte

	mu      sync.Mutex
	written *lru.Cache[string, time.Time] // by id and excerpt
	saved   int
}

// OpenNotes returns the notes in stateDir, less those that have expired.
func OpenNotes(stateDir string) *Notes {
	n := &Notes{dir: filepath.Join(stateDir, "activity")}
	n.salt = sync.OnceValue(n.readSalt)
	n.written, _ = lru.New[string, time.Time](maxNotes) // it fails only for a size that is not positive
	n.sweep()
	return n
}

// readSalt returns the secret that keeps a model from working out an id.
func (n *Notes) readSalt() []byte {
	path := filepath.Join(n.dir, "salt")
	absent := func() error {
		if _, err := os.Lstat(path); err == nil {
			return fs.ErrExist
		}
		return nil
	}
	salt := []byte(rand.Text())
	if absent() == nil && os.MkdirAll(n.dir, 0o700) == nil {
		_ = atomicfile.Write(path, salt, atomicfile.Options{Before: absent})
	}
	if stored, err := os.ReadFile(path); err == nil {
		return stored
	}
	return salt
}

// ID returns the id that r shares with its repeats, given the rule that lifts it.
func (n *Notes) ID(r *Record, always *approval.Grant) string {
	key := []string{r.Server, r.Tool, r.Argument, string(r.Verdict), string(r.Outcome)}
	if r.Shell != nil {
		key = append(key, r.Shell.Root, r.Shell.Reason, r.Shell.Detail)
	}
	if r.note != nil && (r.Outcome == Notice || r.Outcome == Blocked && always == nil) {
		key = append(key, r.note.Why)
	}
	grant, _ := json.Marshal(always) // plain data
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %s", n.salt(), key, grant))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:10])
}

// Get returns the note on the finding with the given id, if there still is one.
func (n *Notes) Get(id string) (note Note, ok bool) {
	data, err := os.ReadFile(filepath.Join(n.dir, filepath.Base(id)+".json"))
	if err != nil || json.Unmarshal(data, &note) != nil {
		return Note{}, false
	}
	note.Excerpts = slices.DeleteFunc(note.Excerpts, func(e Excerpt) bool { return time.Since(e.Time) > NoteLifetime })
	return note, true
}

func (n *Notes) save(id string, note Note) {
	key := id
	for _, e := range note.Excerpts {
		key += e.Text
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if at, ok := n.written.Get(key); ok && time.Since(at) < refreshTime {
		return
	}
	n.written.Add(key, time.Now())
	earlier, _ := n.Get(id)
	excerpts := slices.DeleteFunc(earlier.Excerpts, func(e Excerpt) bool { return id+e.Text == key })
	excerpts = append(excerpts, note.Excerpts...)
	note.Excerpts = excerpts[max(0, len(excerpts)-maxExcerpts):]
	n.write(id, note)
	if n.saved++; n.saved%(maxNotes/10) == 0 {
		n.sweep()
	}
}

func (n *Notes) write(id string, note Note) {
	if data, err := json.Marshal(note); err == nil && os.MkdirAll(n.dir, 0o700) == nil {
		_ = atomicfile.Write(filepath.Join(n.dir, id+".json"), data, atomicfile.Options{})
	}
}

func (n *Notes) keepSweeping(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Hour):
			n.sweep()
		}
	}
}

// sweep removes the notes that have expired, and the oldest of too many.
func (n *Notes) sweep() {
	entries, _ := os.ReadDir(n.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".json" {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range files {
		if i >= maxNotes || time.Since(info.ModTime()) > NoteLifetime {
			_ = os.Remove(filepath.Join(n.dir, info.Name()))
		}
	}
}

// noteCore gives each finding its id and saves its note, before the record is encoded.
// Only a logger from [Open] has one, so a library user's logger never sees a note.
type noteCore struct {
	zapcore.Core
	notes *Notes
}

// HasActivity reports whether "sinkguard activity" can show what logger records.
func HasActivity(logger *zap.Logger) bool {
	if logger == nil {
		return false
	}
	core := logger.Core()
	if watched, ok := core.(watchedCore); ok {
		core = watched.Core
	}
	_, ok := core.(noteCore)
	return ok
}

func (c noteCore) With(fields []zapcore.Field) zapcore.Core {
	return noteCore{c.Core.With(fields), c.notes}
}

func (c noteCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, c)
}

func (c noteCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	for _, field := range fields {
		if r, ok := field.Interface.(*Record); ok && r.note != nil {
			r.ID = c.notes.ID(r, r.note.Always)
			c.notes.save(r.ID, *r.note)
		}
	}
	return c.Core.Write(entry, fields)
}
