package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/mark3labs/mcp-go/mcp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/expiring"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// The advice in a refusal starts with one of these.
const (
	adviceNotAsked = "Tell the user that this needs their approval."
	adviceDeclined = "The user was asked and did not approve, so do not try another way to the same end."
	adviceOpen     = "The user has not answered yet. " +
		"The question stays open: send the identical call again to get their answer."
)

// Defer leaves q to "sinkguard approve" without asking anyone, or uses up the approval that was
// given there. Without one, it returns the command that keeps q.Always, if q could be stored.
func (p *Prompter) Defer(ctx context.Context, q approval.Question) (approved bool, command string) {
	key := bind(ctx, mcp.CallToolRequest{}, q).key
	if _, ok := p.takeApproval(key); ok {
		return true, ""
	}
	if id := p.queue(key, q, adviceNotAsked, "").ApprovalID; id != "" {
		command = p.command("approve --always " + id)
	}
	return false, command
}

func (p *Prompter) takeApproval(key string) (id string, ok bool) {
	if p.stateDirErr != nil {
		return "", false
	}
	return ApprovalsIn(p.stateDir).take(key)
}

// queue stores q for "sinkguard approve", and returns a refusal with its id. It does so even
// after a no, since some clients decline without showing anything.
func (p *Prompter) queue(key string, q approval.Question, advice, audit string) Outcome {
	o := Outcome{Audit: audit, Always: q.Always, Waiting: advice == adviceOpen}
	err := p.stateDirErr
	if err == nil {
		o.ApprovalID, err = ApprovalsIn(p.stateDir).add(key, q)
	}
	if err != nil {
		o.Suggestion = fmt.Sprintf("Tell the user that this needs their approval, "+
			"and that it could not be saved for sinkguard approve: %v.", err)
		return o
	}
	o.Suggestion = fmt.Sprintf("%s If they want it to run, ask them to run `%s` in a terminal of their own; "+
		"then send the identical call again. You cannot approve it yourself.",
		advice, p.command("approve "+o.ApprovalID))
	if q.Always != nil {
		o.Suggestion += " With --always they are not asked about such calls again."
	}
	return o
}

// command returns a sinkguard command line that finds this prompter's store.
func (p *Prompter) command(arguments string) string {
	command := "sinkguard " + arguments
	if p.ConfigPath != "" {
		return command + " --config " + quotePath(p.ConfigPath)
	}
	if usual, _ := workspace.StateDir(); p.stateDir != usual {
		return command + " --state-dir " + quotePath(p.stateDir)
	}
	return command
}

// quotePath returns a path as a word that means it in any working directory.
func quotePath(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if quoted, err := syntax.Quote(path, syntax.LangBash); err == nil && runtime.GOOS != "windows" {
		return quoted
	}
	return `"` + path + `"`
}

const (
	waitTime       = time.Hour        // of a question, after its call was last sent
	useTime        = 15 * time.Minute // of an approval
	maxRequests    = 64               // of each kind
	requestVersion = 1
)

// ErrUnknownID is returned for an id under which nothing waits.
var ErrUnknownID = errors.New("no such approval waits")

// A Request is a question that waits for "sinkguard approve", or that it approved.
type Request struct {
	Version int `json:"version"`
	// ID is what the user types. It is random, so no other call can be made to have it.
	ID string `json:"id"`
	// Key identifies the call. It must be usable as a file name.
	Key      string            `json:"key"`
	Question approval.Question `json:"question"`
	Approved bool              `json:"approved"`
	Expires  time.Time         `json:"expires"`
}

// Asked returns when the call of a request that waits was last sent.
func (r Request) Asked() time.Time { return r.Expires.Add(-waitTime) }

type requestFiles = expiring.Files[Request]

// Approvals are the requests of one state_dir, which any number of processes may share. Whatever is
// missing, unreadable or expired is not approved. Each kind has its own limit, so a flood of
// questions cannot push out an approval.
type Approvals struct{ waiting, approved requestFiles }

// ApprovalsIn returns the requests in stateDir. Nothing is created until a question is added.
func ApprovalsIn(stateDir string) Approvals {
	dir := filepath.Join(stateDir, "approvals")
	return Approvals{
		waiting:  requestFiles{Dir: dir, Suffix: ".waiting", Lifetime: waitTime, Max: maxRequests},
		approved: requestFiles{Dir: dir, Suffix: ".approved", Lifetime: useTime, Max: maxRequests},
	}
}

// add stores q and returns its id, which stays the same for as long as key waits.
func (s Approvals) add(key string, q approval.Question) (id string, err error) {
	unlock, err := s.lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	if r, ok := s.get(s.approved, key); ok { // approved since the caller looked
		return r.ID, nil
	}
	r, ok := s.get(s.waiting, key)
	if !ok {
		r = Request{Version: requestVersion, ID: strings.ToLower(rand.Text()[:10]), Key: key, Question: q}
	}
	if err := put(s.waiting, &r); err != nil {
		return "", err
	}
	return r.ID, nil
}

// Approve approves the question with the given id. Approving it again before it is used changes nothing.
func (s Approvals) Approve(id string) (Request, error) {
	unlock, err := s.lock()
	if err != nil {
		return Request{}, err
	}
	defer unlock()
	r, err := s.Find(id)
	if err != nil || r.Approved {
		return r, err
	}
	r.Approved = true
	if err = put(s.approved, &r); err == nil {
		s.waiting.Remove(r.Key)
	}
	return r, err
}

// Find returns the request with the given id.
func (s Approvals) Find(id string) (Request, error) {
	requests, err := s.List()
	if i := slices.IndexFunc(requests, func(r Request) bool { return r.ID == id }); i >= 0 {
		return requests[i], nil
	}
	return Request{}, cmp.Or(err, ErrUnknownID)
}

// take uses up the approval for key and returns its id. Of any number of callers, at most one gets it.
func (s Approvals) take(key string) (id string, ok bool) {
	r, ok := s.get(s.approved, key)
	return r.ID, ok && s.approved.Remove(key)
}

// Withdraw forgets key, whose call has been answered in another way. What cannot be removed expires.
func (s Approvals) Withdraw(key string) {
	s.waiting.Remove(key)
	s.approved.Remove(key)
}

// List returns the requests that have not expired, the soonest to do so first.
func (s Approvals) List() (requests []Request, err error) {
	for _, kind := range []requestFiles{s.waiting, s.approved} {
		keys, err := kind.Keys()
		if err != nil {
			return nil, err
		}
		for key := range keys {
			if r, ok := s.get(kind, key); ok {
				requests = append(requests, r)
			}
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return a.Expires.Compare(b.Expires) })
	return requests, nil
}

// lock keeps a key from getting two ids, and a question from being approved twice.
func (s Approvals) lock() (unlock func(), err error) {
	if err := os.MkdirAll(s.waiting.Dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(s.waiting.Dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil // closing the file releases it in any case
}

func (s Approvals) get(kind requestFiles, key string) (Request, bool) {
	r, ok := kind.Get(key)
	isAsNamed := r.Key == key && r.Approved == (kind == s.approved)
	return r, ok && isAsNamed && r.Version == requestVersion && time.Now().Before(r.Expires)
}

func put(kind requestFiles, r *Request) error {
	defer kind.Prune(r.Key)
	r.Expires = time.Now().Add(kind.Lifetime)
	return kind.Put(r.Key, *r)
}
