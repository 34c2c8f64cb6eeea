//go:build unix

package stdio

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestModeIsSwitchedAndRestored(t *testing.T) {
	for name, isStderr := range map[string]bool{"own pipe": false, "shared with stderr": true} {
		t.Run(name, func(t *testing.T) {
			var fds [2]int
			if err := unix.Pipe(fds[:]); err != nil {
				t.Fatal(err)
			}
			r, w := os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
			t.Cleanup(func() { _, _ = r.Close(), w.Close() })
			if isStderr {
				stderr := os.Stderr
				os.Stderr = w
				t.Cleanup(func() { os.Stderr = stderr })
			}
			nonblocking := func() bool {
				flags, err := unix.FcntlInt(uintptr(fds[1]), unix.F_GETFL, 0)
				if err != nil {
					t.Fatal(err)
				}
				return flags&unix.O_NONBLOCK != 0
			}

			_, restore := reopen(w)
			if got := nonblocking(); got == isStderr {
				t.Errorf("non-blocking = %v while open", got)
			}
			restore()
			if nonblocking() {
				t.Error("still non-blocking after restore")
			}
		})
	}
}
