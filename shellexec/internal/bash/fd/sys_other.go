//go:build unix && !linux

package fd

import (
	"errors"
	"syscall"
)

func pipe(p *[2]int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(p[:]); err != nil {
		return err
	}
	syscall.CloseOnExec(p[0])
	syscall.CloseOnExec(p[1])
	return nil
}

func unread(int) int { return 0 }

func splice(int, int) (int, error) { return 0, errors.ErrUnsupported }

func grow(...int) {}
