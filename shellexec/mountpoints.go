package shellexec

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sinkguard/sinkguard/internal/sandbox"
)

// mountPoints tracks what grants in the machine's /tmp leave in the session's. A call
// without the grant would take such an entry for the real file, and find it empty.
type mountPoints struct {
	mu    sync.Mutex
	users map[string]int // the running calls, by [sandbox.PrivateAncestor]
}

// use removes the mount points that no call needs any more, and keeps those of c until release.
// Their idle workers, whose mounts go with them, are dismissed since c has other grants.
func (m *mountPoints) use(c *call) (release func()) {
	s := c.config
	var tops []string
	for _, path := range slices.Concat(s.Read, s.Write, s.Sockets, s.tools, []string{s.Root, s.linked, s.cache}) {
		if top := sandbox.PrivateAncestor(path); top != "" && s.Tier == sandbox.Namespaces {
			tops = append(tops, top)
		}
	}
	m.count(tops, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	for top, users := range m.users {
		if users > 0 {
			continue
		}
		delete(m.users, top)
		entry := filepath.Join(c.session.temp, filepath.Base(filepath.Dir(top)), filepath.Base(top))
		if info, err := os.Lstat(entry); err == nil && info.Mode().Perm() == 0 { // else a command made it
			_ = os.Remove(entry)
		}
	}
	return func() { m.count(tops, -1) }
}

func (m *mountPoints) count(tops []string, change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users == nil {
		m.users = map[string]int{}
	}
	for _, top := range tops {
		m.users[top] += change
	}
}
