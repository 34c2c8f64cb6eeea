package journal

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/shellexec/journal/internal/tree"
)

// No change lists git's work, but no tier can keep a program from removing the
// root's repository. So the store holds a spare of it, as the last call found it.
const (
	gitDir   = ".git"
	spareDir = "repository"
)

// keepSpare brings the spare up to date before a call, which is not yet among
// the pending ones. Where there can be none, the call runs without.
func (s *store) keepSpare() {
	running := len(s.pending) > 0
	if running && (s.gutted() || s.replaced()) {
		return // it is about to be needed
	}
	// A running call may be halfway through removing the objects.
	spare := tree.Replica{From: s.repository(), To: s.spare(), Update: true, KeepObjects: running, MaxCopy: s.config.MaxSize / 8}
	if s.rules.Exclude.Match(gitDir) || s.index.Get(gitDir).Kind != tree.Folder || spare.Run() != nil {
		s.dropSpare()
	}
}

func (s *store) dropSpare() { _ = os.RemoveAll(s.path(spareDir)) }

func (s *store) spare() tree.Place { return tree.Place{Root: s.dir, Path: spareDir} }

func (s *store) repository() tree.Place { return tree.Place{Root: s.config.Root, Path: gitDir} }

// holdRepository makes sure that replaced sees a new repository, until release is called.
func (s *store) holdRepository() (release func()) {
	objects, refs := s.repository().Join("objects").Hold(), s.repository().Join("refs").Hold()
	return func() { objects(); refs() }
}

// gutted reports whether the repository has lost what git itself never removes:
// its HEAD, one of its two folders, its last pack or its last object.
func (s *store) gutted() bool {
	lost := func(path string, has func(tree.Place) bool) bool {
		return has(s.spare().Join(path)) && !has(s.repository().Join(path))
	}
	holds := func(suffix string) func(tree.Place) bool {
		return func(p tree.Place) bool {
			return p.Any(func(name string, _ tree.Entry) bool { return strings.HasSuffix(name, suffix) })
		}
	}
	exists := tree.Place.Exists
	return lost("HEAD", exists) || lost("refs", exists) || lost("objects", exists) || lost("objects/pack", holds(".pack")) || lost("objects", holds(""))
}

// replaced reports whether a running call has seen another repository take the
// place of the one that the spare is of.
func (s *store) replaced() bool {
	return s.spare().Exists() && slices.ContainsFunc(s.pending, func(r *record) bool {
		known := r.byPath()
		isOther := func(path string) bool {
			was, now := known[path].Before, s.index.Get(path)
			return was.Kind == tree.Folder && now.Kind == tree.Folder && was.Inode != now.Inode
		}
		return isOther(gitDir+"/objects") && isOther(gitDir+"/refs")
	})
}

// rescue brings a repository that was removed back from the spare, on r's account,
// if that is wanted. It overwrites nothing: beside a new repository, the
// old one gets a folder of its own.
func (s *store) rescue(r *record, wanted func(Write) bool) error {
	switch {
	case r.Rescued != "": // an attempt was cut short
	case s.replaced():
		r.Rescued = gitDir + "/before-" + r.ID
	case s.gutted():
		r.Rescued = gitDir
	default:
		return nil
	}
	if !wanted(Write{Path: gitDir, Op: Delete, Folder: true}) {
		r.Rescued = ""
		s.dropSpare()
		return nil
	}
	_, _ = s.write("pending", r) // for a kill; a full disk is no reason not to try
	back := tree.Replica{From: s.spare(), To: tree.Place{Root: s.config.Root, Path: r.Rescued}, Folders: s.index.Get(gitDir)}
	for _, other := range s.pending {
		if was := other.byPath()[gitDir].Before; was.Kind == tree.Folder {
			back.Folders = was
		}
	}
	if err := back.Run(); err != nil {
		r.Rescued = ""
		return fmt.Errorf("putting back the repository: %w; until the next call that writes, %s has a copy of it", err, s.path(spareDir))
	}
	return nil
}

// isHistory reports whether a delta is to the root's repository, apart from its
// hooks and config.
func isHistory(d tree.Delta) bool {
	return strings.HasPrefix(string(d.Path)+"/", gitDir+"/") && (d.Before.Skip == tree.Git || d.After.Skip == tree.Git)
}
