package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const maxPackedRefs = 32 << 20

var namedSection = text.LazyRegexp(`(?m)^\s*\[(remote|branch) "(.*?)"\]`)

// Branches is what a repository's files say of its branches. It sees no refs in
// the reftable format.
type Branches struct {
	dir                 string
	remotes, configured []string
	packed              func() map[string]bool
}

// ReadBranches reads the repository that has the given git directory.
func ReadBranches(gitDir string) *Branches {
	b := &Branches{dir: CommonDir(gitDir)}
	for _, m := range namedSection().FindAllStringSubmatch(string(workspace.ReadRegular(filepath.Join(b.dir, "config"), MaxConfig)), -1) {
		if m[1] == "remote" {
			b.remotes = append(b.remotes, m[2])
		} else {
			b.configured = append(b.configured, m[2])
		}
	}
	b.packed = sync.OnceValue(func() map[string]bool {
		refs := map[string]bool{}
		for line := range strings.Lines(string(workspace.ReadRegular(filepath.Join(b.dir, "packed-refs"), maxPackedRefs))) {
			_, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
			refs[ref] = true
		}
		return refs
	})
	return b
}

// Remotes returns how many remotes there are. A question may take a look for each.
func (b *Branches) Remotes() int { return len(b.remotes) }

// Configured reports whether git's config has a section for a local branch.
func (b *Branches) Configured(name string) bool { return slices.Contains(b.configured, name) }

// IsRemote reports whether a revision names a remote's branch, as origin/main does.
func (b *Branches) IsRemote(revision string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(revision, "refs/"), "remotes/")
	return len(b.remotes) > 0 && (b.has("refs/remotes/"+name) || b.has("refs/remotes/"+name+"/HEAD")) && !b.isLocal(revision)
}

// OnlyRemote reports whether a remote has a branch of that name, and nothing local has it.
func (b *Branches) OnlyRemote(name string) bool {
	return len(b.remotes) > 0 && name != "HEAD" && !b.isLocal(name) &&
		slices.ContainsFunc(b.remotes, func(remote string) bool { return b.has("refs/remotes/" + remote + "/" + name) })
}

func (b *Branches) isLocal(name string) bool {
	return b.has("refs/heads/"+name) || b.has("refs/tags/"+name)
}

func (b *Branches) has(ref string) bool {
	if strings.Contains(ref, "..") { // no ref may
		return false
	}
	info, err := os.Lstat(filepath.Join(b.dir, ref))
	return err == nil && !info.IsDir() || b.packed()[ref]
}
