package audit

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/gate/expiring"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	noteLifetime  = 72 * time.Hour
	maxNotes      = 1000
	maxExcerpts   = 3
	maxWarnings   = 256
	excerptLength = 120         // bytes
	refreshTime   = time.Minute // how long a process takes a note that it wrote to be still there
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
	files expiring.Files[Note]
	salt  func() []byte

	mu      sync.Mutex
	written *lru.Cache[string, time.Time] // by id and excerpt
	saved   int
	warned  []warning // the latest, oldest first
}

// OpenNotes returns the notes in stateDir, less those that have expired.
func OpenNotes(stateDir string) *Notes {
	dir := filepath.Join(stateDir, "activity")
	n := &Notes{files: expiring.Files[Note]{Dir: dir, Suffix: ".json", Lifetime: noteLifetime, Max: maxNotes}}
	n.salt = sync.OnceValue(func() []byte { return readSalt(filepath.Join(dir, "salt")) })
	n.written, _ = lru.New[string, time.Time](maxNotes) // it fails only for a size that is not positive
	n.files.Prune("")
	return n
}

// readSalt returns the secret that keeps a model from working out an id. If two processes
// race to make it, all that is lost is the folding of one's findings with later ones.
func readSalt(path string) []byte {
	salt, err := os.ReadFile(path)
	if err != nil || len(salt) == 0 {
		salt = []byte(rand.Text())
		_ = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, salt, atomicfile.Options{}))
	}
	return salt
}

// ID returns the id that r shares with its repeats, given the note on it.
func (n *Notes) ID(r *Record, note Note) string {
	key := []string{r.Server, r.Tool, r.Argument, string(r.Verdict), string(r.Outcome)}
	if r.Shell != nil {
		key = append(key, r.Shell.Root, r.Shell.Reason, r.Shell.Detail)
	}
	if r.Outcome == Notice || r.Outcome == Blocked && note.Always == nil {
		key = append(key, note.Why)
	}
	grant, _ := json.Marshal(note.Always) // plain data
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %s", n.salt(), key, grant))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:10])
}

// Get returns the note on the finding with the given id, if there still is one.
func (n *Notes) Get(id string) (Note, bool) {
	note, ok := n.files.Get(id)
	note.Excerpts = slices.DeleteFunc(note.Excerpts, func(e Excerpt) bool { return time.Since(e.Time) > noteLifetime })
	return note, ok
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
	_ = n.files.Put(id, note)
	if n.saved++; n.saved%(maxNotes/10) == 0 {
		n.files.Prune(id)
	}
}

// A warning is a finding of the guard in a call that went on.
type warning struct {
	place     [3]string
	id, token string
	taken     string // an excerpt of the value, once the watch has found it too
}

func placeOf(call Call, path string) [3]string {
	return [3]string{call.Server, argshape.Printable([]byte(call.Tool)), topLevel(path)}
}

// topLevel returns the name of the argument at which a finding's path starts.
func topLevel(path string) string { return path[:strings.IndexAny(path+".", ".[")] }

func (n *Notes) addWarning(w warning) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.warned = append(n.warned[max(0, len(n.warned)-maxWarnings):], w)
}

// takeWarning returns the id of the guard's warning about a value that the watch has found, or "". Each is
// returned once, though a server that tries again gives a late finding too. A nil Notes has none.
func (n *Notes) takeWarning(call Call, path, value string, late bool) (id string) {
	if n == nil {
		return ""
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	place, excerpt := placeOf(call, path), Shorten(value, "")
	for i, w := range slices.Backward(n.warned) {
		if w.place == place && strings.Contains(value, w.token) && (w.id != "" || late && w.taken == excerpt) {
			n.warned[i].id, n.warned[i].taken = "", excerpt
			return w.id
		}
	}
	return ""
}

// noteOn returns the note on a guard's decision, or nil if that has no finding.
func noteOn(call Call, d sink.Decision) *Note {
	if d.Verdict == sink.Allow {
		return nil
	}
	name, value := valueAt(call.Arguments, d.Argument)
	note := &Note{Why: d.Detail, Always: GrantFor(call, d, name, false)}
	if !d.Allowed {
		note.Excerpts = excerpt(cmp.Or(jsonrpc.Text(value), string(value)), d.Token)
	}
	return note
}

// GrantFor returns the narrowest rule that lifts a finding of the guard or the watch,
// or nil. name is the top-level argument, or "" to take it from d.Argument.
func GrantFor(call Call, d sink.Decision, name string, watched bool) *approval.Grant {
	name = cmp.Or(name, topLevel(d.Argument))
	var grant approval.Grant
	switch v := d.Verdict; {
	case d.Always != nil:
		grant = *d.Always
	case name == "" || v == sink.DenyUninspectable || v == sink.DenyCommand || v == sink.AskCommand:
		return nil
	case v == sink.DenyOption:
		grant.OptionArgs = []string{name}
	case watched:
		grant.UnwatchedArgs = []string{name}
	default:
		grant.FreeTextArgs = []string{name}
	}
	grant.Server, grant.Tool = call.Server, call.Tool
	return &grant
}

// valueAt follows a finding's path through value as far as it leads. It returns the
// key of its first step, and the value that it came to.
func valueAt(value []byte, path string) (key string, found []byte) {
	var step string
	try := func(shown, childKey string, child []byte) {
		rest, ok := strings.CutPrefix(path, shown)
		if ok && len(shown) > len(step) && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			step, key, found = shown, childKey, child
		}
	}
	for key, child := range jsonrpc.Members(value) {
		try(argshape.Printable([]byte(key)), key, child)
	}
	elements, _ := jsonrpc.Elements(value)
	for i, child := range elements {
		try(fmt.Sprintf("[%d]", i), "", child)
	}
	if step == "" {
		return "", value
	}
	if rest := path[len(step):]; rest != "" {
		_, found = valueAt(found, strings.TrimPrefix(rest, "."))
	}
	return key, found
}

func excerpt(text, token string) []Excerpt {
	if text == "" {
		return nil
	}
	return []Excerpt{{time.Now(), Shorten(text, token)}}
}

// Shorten returns the excerpt of text around the first token in it, or else its start.
func Shorten(text, token string) string {
	start := max(0, min(strings.Index(text, token)-excerptLength/3, len(text)-excerptLength))
	end := min(len(text), start+excerptLength)
	piece := strings.Clone(strings.ToValidUTF8(text[start:end], ""))
	if start > 0 {
		piece = "…" + piece
	}
	if end < len(text) {
		piece += "…"
	}
	return piece
}
