package watch

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
)

const maxOwnScripts = 4096

// An ownScript is one that a tool has run with no argument in it. A later value
// that repeats its syntax did not put it there.
//
// Only the same text counts. With room for values in it, a call could prepare the
// shape of its next injection.
type ownScript struct {
	tool string // empty with no call in flight
	hash [sha256.Size]byte
}

// ownScriptOf reports false if the calls are to several tools: the script may be any one's.
func ownScriptOf(e injection.Exec, awaited []*Call) (s ownScript, ok bool) {
	if slices.ContainsFunc(awaited, func(c *Call) bool { return c.tool != awaited[0].tool }) {
		return s, false
	}
	s.hash = sha256.Sum256([]byte(e.File + "\x00" + strings.Join(e.Args, "\x00")))
	if len(awaited) > 0 {
		s.tool = argshape.Printable([]byte(awaited[0].tool))
	}
	return s, true
}

func (w *Watch) isOwn(s ownScript) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, ok := w.own[s]
	return ok
}

func (w *Watch) addOwn(s ownScript) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.own) == maxOwnScripts {
		clear(w.own)
	}
	w.own[s] = struct{}{}
}
