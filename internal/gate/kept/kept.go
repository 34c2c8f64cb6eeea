// Package kept stores the rules that "sinkguard approve --always" keeps.
//
// Each rule is one file in state_dir/kept, in the config's format and named for its
// content. So processes share the store without a lock, and the directory's
// modification time tells a running server of every change.
package kept

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	extension = ".yaml"
	header    = "# Kept by \"sinkguard approve --always\". Do not edit: drop it with \"sinkguard approve --drop\".\n"

	// A directory modified this recently may change again without a new timestamp.
	timestampResolution = 2 * time.Second
)

// A Rule is a kept grant.
type Rule struct {
	approval.Grant
	ID   string
	Kept time.Time
}

// A Store reads and writes the rules of one state directory. It is safe for
// concurrent use. A nil Store has no rules.
type Store struct {
	stateDir, dir string

	mu       sync.Mutex
	rules    []Rule
	modified time.Time // of dir when rules was read; zero if it must be read again
}

// In returns the store in stateDir. Nothing is created until a rule is kept.
func In(stateDir string) *Store {
	return &Store{stateDir: stateDir, dir: filepath.Join(stateDir, "kept")}
}

// Keep stores g. Keeping the same grant twice makes one rule.
func (s *Store) Keep(g approval.Grant) (Rule, error) {
	for _, path := range slices.Concat(g.Read, g.Write) {
		if workspace.Within(workspace.Resolve(s.stateDir), workspace.Resolve(path)) {
			return Rule{}, fmt.Errorf("%s is in state_dir, which no rule can grant", path)
		}
	}
	source, err := Format(g)
	if err != nil {
		return Rule{}, err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return Rule{}, err
	}
	sum := sha256.Sum256([]byte(source))
	rule := Rule{Grant: g, ID: fmt.Sprintf("%x", sum[:6]), Kept: time.Now()}
	return rule, atomicfile.Write(s.path(rule.ID), []byte(header+source), atomicfile.Options{Sync: true})
}

// Drop removes the rule with the given id, and returns it. A damaged one comes back empty.
// An unknown id gives [fs.ErrNotExist].
func (s *Store) Drop(id string) (Rule, error) {
	rule, _ := s.read(id)
	return rule, os.Remove(s.path(id))
}

// Damaged says of each file that grants nothing why that is, and what to do.
func (s *Store) Damaged() []string {
	_, damaged, err := s.readAll()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return []string{"no kept rule holds: " + err.Error()}
	}
	return damaged
}

// Rules returns the rules as they are now, oldest first. A file that cannot be read
// grants nothing. While nothing changes, a call costs one stat, and returns the same
// slice, which the caller must not modify.
func (s *Store) Rules() []Rule {
	if s == nil {
		return nil
	}
	info, err := os.Stat(s.dir)
	if err != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if info.ModTime().Equal(s.modified) {
		return s.rules
	}
	settled := time.Since(info.ModTime()).Abs() > timestampResolution
	s.modified = time.Time{}
	if s.rules, _, err = s.readAll(); err == nil && settled {
		s.modified = info.ModTime()
	}
	return s.rules
}

func (s *Store) path(id string) string { return filepath.Join(s.dir, filepath.Base(id+extension)) }

func (s *Store) readAll() (rules []Rule, damaged []string, err error) {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), extension)
		if !ok || !entry.Type().IsRegular() {
			continue
		}
		if rule, err := s.read(id); err == nil {
			rules = append(rules, rule)
		} else {
			damaged = append(damaged, text.Line(fmt.Sprintf(
				`the kept rule in %s is damaged, and grants nothing (%v); remove it with "sinkguard approve --drop %s"`,
				s.path(id), err, id)))
		}
	}
	slices.SortStableFunc(rules, func(a, b Rule) int { return a.Kept.Compare(b.Kept) })
	return rules, damaged, err
}

func (s *Store) read(id string) (Rule, error) {
	info, statErr := os.Stat(s.path(id))
	data, readErr := os.ReadFile(s.path(id))
	g, parseErr := parse(data)
	if err := cmp.Or(statErr, readErr, parseErr); err != nil {
		return Rule{ID: id}, err
	}
	return Rule{Grant: g, ID: id, Kept: info.ModTime()}, nil
}

// Shell returns all that is kept for the shell in root, an absolute path with links resolved.
func (s *Store) Shell(root string) approval.Grant {
	return s.union(approval.Grant{Workspace: root})
}

// Server returns all that is kept for the confinement of the named server.
func (s *Store) Server(name string) approval.Grant {
	return s.union(approval.Grant{Server: name})
}

func (s *Store) union(all approval.Grant) approval.Grant {
	for _, r := range s.Rules() {
		if r.Workspace == all.Workspace && r.Server == all.Server && r.Tool == "" {
			all.Allow = append(all.Allow, r.Allow...)
			all.Hosts, all.Ports = append(all.Hosts, r.Hosts...), append(all.Ports, r.Ports...)
			all.Read, all.Write = append(all.Read, r.Read...), append(all.Write, r.Write...)
		}
	}
	return all
}
