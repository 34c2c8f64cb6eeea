package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// onFile keeps the server from changing its code and protected names, and reports what
// the kernel is about to refuse.
func (s *server) onFile(f *intercept.File) error {
	switch {
	case f.Err != nil:
		return fs.ErrPermission
	case f.Op == intercept.Read || f.Op == intercept.List:
		s.reportRead(f.Path, f.Op == intercept.List)
		return nil
	case f.Op == intercept.Mkdir && f.Exists, strings.HasPrefix(f.Path, "/dev/"), strings.HasPrefix(f.Path, "/proc/"):
		return nil
	}
	paths := []string{f.Path}
	if f.Op == intercept.Rename || f.Op == intercept.Link {
		paths = append(paths, f.From)
	}
	for _, path := range paths {
		switch why := s.readOnly(f, path); {
		case why == "" && (within(s.spec.Write, path) || s.isTemp(path, true)):
			continue
		case strings.Contains(path, "/__pycache__"): // Python does without
		case why != "":
			s.deny("write "+path+", which is "+why, nil)
		default:
			s.reportWrite(f, path)
		}
		return fs.ErrPermission // Landlock alone would let a chmod pass
	}
	return nil
}

// readOnly says why f may not change path, whatever is granted, or returns "".
func (s *server) readOnly(f *intercept.File, path string) string {
	moves := f.Op == intercept.Rename || f.Op == intercept.Remove
	holds := func(inner string) bool {
		return workspace.Within(inner, path) || moves && workspace.Within(path, inner) && exists(inner)
	}
	switch {
	case slices.ContainsFunc(s.ours, holds):
		return "sinkguard's own"
	case s.launcher.installed(path), slices.ContainsFunc(s.code, holds), s.isOwnSource(path),
		within(s.projects, path) && !within(s.inProjects, path):
		return "its own code; give it another place for its data"
	case s.isProtected(path):
		return protectedName
	case f.Op == intercept.Mkdir, f.Op == intercept.Write, f.Op == intercept.Chmod, f.Op == intercept.Remove:
		return ""
	case within(s.data, path) && workspace.NamesBeneath(filepath.Base(path)) != nil:
		return protectedName // such as a link or another directory in the place of .git
	case f.Op == intercept.Rename && path == f.Path && s.bringsProtected(f.From, f.Path):
		return protectedName
	}
	return ""
}

const protectedName = "a protected name that tools run outside the sandbox"

func (s *server) isProtected(path string) bool {
	return slices.ContainsFunc(s.data, func(dir string) bool {
		rel, inside := workspace.Rel(filepath.Dir(dir), path)
		_, protected := workspace.UnitAt(filepath.Dir(dir), rel)
		return inside && protected && workspace.Within(dir, path) && !s.isProtectedItself(dir)
	})
}

// isProtectedItself reports whether the user has granted a protected path by name, such as ~/.claude.
func (s *server) isProtectedItself(dir string) bool {
	_, protected := workspace.UnitAt("/", strings.TrimPrefix(dir, "/"))
	return protected
}

// bringsProtected reports whether renaming a directory would give a file in it a protected name
// that it does not have now.
func (s *server) bringsProtected(from, to string) (brings bool) {
	_ = filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error {
		if os.IsPermission(err) || s.isProtected(to+path[len(from):]) && !s.isProtected(path) {
			brings = true
			return fs.SkipAll
		}
		return nil
	})
	return brings
}

// isTemp reports whether path is in the server's temp directory, or could be made there.
func (s *server) isTemp(path string, writing bool) bool {
	if s.spec.Tier != sandbox.Namespaces {
		return workspace.Within(s.spec.Temp, path)
	}
	top := sandbox.PrivateAncestor(path)
	if top == "" {
		return slices.Contains(sandbox.PrivateDirs, path)
	}
	// Where a grant lies beneath top, the rest of top is empty and read-only.
	holdsGrant := func(granted string) bool { return sandbox.PrivateAncestor(granted) == top }
	own := filepath.Join(s.spec.Temp, filepath.Base(filepath.Dir(top)), filepath.Base(top))
	return !slices.ContainsFunc(s.readable, holdsGrant) && (writing && path == top || exists(own))
}

func (s *server) reportRead(path string, listing bool) {
	switch {
	case within(s.readable, path) && !workspace.Within(s.StateDir, path), listing && within(s.spec.List, path),
		strings.HasPrefix(path, "/dev/"), s.isTemp(path, false), !exists(path):
	case listing && slices.Contains(s.searched, path), s.launcher.hasCopyOf(path),
		strings.Contains(path, "/__pycache__/"):
		// The runtime looks there, and does without.
	case workspace.Within(s.StateDir, path):
		s.deny("read "+path+", which is sinkguard's own", nil)
	default:
		s.deny("read "+path, &approval.Grant{Read: []string{path}})
	}
}

// reportWrite offers the narrowest grant that lets such a write through. Programs replace a
// file by way of another beside it, so that is the directory, unless it is the home directory.
func (s *server) reportWrite(f *intercept.File, path string) {
	needs := filepath.Dir(path)
	switch {
	case !exists(needs) && f.Op != intercept.Mkdir:
		return // it fails anyway
	case f.Op == intercept.Mkdir, workspace.HoldsHome(needs), exists(path) && f.Op == intercept.Write:
		needs = path
	}
	s.deny("write "+path, &approval.Grant{Write: []string{needs}})
}
