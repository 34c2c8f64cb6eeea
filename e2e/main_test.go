//go:build unix

package e2e

import (
	"syscall"
	"testing"
)

// Under root, another user reads what these tests write. A strict umask from the
// launcher would prevent that.
func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	m.Run()
}
