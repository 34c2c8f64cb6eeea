//go:build !linux

package intercept

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// Available says that this needs Linux.
func Available() error {
	return fmt.Errorf("%w: that needs Linux, and this is %s", ErrUnavailable, runtime.GOOS)
}

// Start returns the error of Available.
func Start(*exec.Cmd, Decide, func() error) (stop func(), err error) { return nil, Available() }

// Thread returns the error of Available.
func Thread(Scope, ...int) (listener *os.File, err error) { return nil, Available() }

// Call is never made here.
type Call struct{}

// Answer does nothing here.
func (*Call) Answer(error) {}

// Serve does nothing here.
func Serve(*os.File, Handler) (stop func()) { return func() {} }

// Restrict does nothing here.
func (Delegation) Restrict() error { return nil }
