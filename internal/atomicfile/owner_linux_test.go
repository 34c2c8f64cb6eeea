package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// acl is an access control list that lets one more user read, as Linux stores it.
func acl(user byte) []byte {
	const noID = "\xff\xff\xff\xff"
	return []byte("\x02\x00\x00\x00" + "\x01\x00\x06\x00" + noID + "\x02\x00\x04\x00" + string(user) + "\x00\x00\x00" +
		"\x04\x00\x00\x00" + noID + "\x10\x00\x04\x00" + noID + "\x20\x00\x00\x00" + noID)
}

func TestExactKeepsAnACLThatDiffersFromTheInheritedOne(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := unix.Setxattr(dir, "system.posix_acl_default", acl(1), 0); err != nil {
		t.Skip(err)
	}
	for user, want := range map[byte]error{1: nil, 2: ErrUnlike} {
		err := errors.Join(os.WriteFile(path, nil, 0o640), unix.Setxattr(path, "system.posix_acl_access", acl(user), 0))
		like, statErr := os.Stat(path)
		if err = errors.Join(err, statErr); err != nil {
			t.Fatal(err)
		}
		if err := Write(path, nil, Options{Like: like, Exact: true}); !errors.Is(err, want) {
			t.Errorf("with user %d: got %v, want %v", user, err, want)
		}
	}
}
