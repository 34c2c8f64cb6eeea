//go:build unix

package bash

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"mvdan.cc/sh/v3/interp"
)

// The umask belongs to the process, so a shell's own is put in place only for
// the moment in which it creates a file or a child.
var (
	umaskMu      sync.RWMutex
	processUmask = sync.OnceValue(func() fs.FileMode {
		mask := syscall.Umask(0o077)
		syscall.Umask(mask)
		return fs.FileMode(mask)
	})
)

func withUmask(mask fs.FileMode, do func()) {
	if mask == processUmask() {
		umaskMu.RLock()
		defer umaskMu.RUnlock()
	} else {
		umaskMu.Lock()
		defer umaskMu.Unlock()
		defer syscall.Umask(syscall.Umask(int(mask)))
	}
	do()
}

func (sh *shell) umaskBuiltin(opts options, args []string) int {
	// The library reads and prints every form. Asking it for the number afterwards
	// gives the mask to use for children too.
	var out strings.Builder
	status := 0
	sh.resume(resumeStmt.Cmd, func(ctx context.Context, _ []string) {
		umask := func(args ...string) bool {
			return interp.HandlerCtx(ctx).Builtin(ctx, append([]string{"umask"}, args...)) == nil
		}
		var flags []string
		for letter := range opts {
			flags = append(flags, "-"+string(letter))
		}
		umask(fmt.Sprintf("%o", uint32(sh.umask)))
		status = boolStatus(umask(slices.Concat(flags, []string{"--"}, args)...))
		_ = interp.StdIO(nil, &out, libErrors{sh})(sh.lib)
		umask()
		_ = interp.StdIO(nil, libOutput{sh}, libErrors{sh})(sh.lib)
	})
	if mask, err := strconv.ParseUint(strings.TrimSpace(out.String()), 8, 32); err == nil {
		sh.umask = fs.FileMode(mask)
	}
	return status
}
