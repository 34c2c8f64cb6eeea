//go:build !unix

package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/sinkguard/sinkguard/internal/sandbox"
)

// Available says why workers cannot run here.
func Available() error {
	return fmt.Errorf("the shell tool needs Linux (WSL will do) or macOS, and this is %s: %w", runtime.GOOS,
		errors.ErrUnsupported)
}

// Pool runs nothing here.
type Pool struct{}

// NewPool returns a pool that runs nothing.
func NewPool(sandbox.Tier, string) *Pool { return new(Pool) }

// Run returns the error of Available.
func (*Pool) Run(context.Context, *Task) (Outcome, error) {
	return Outcome{}, Available()
}

// Mount mounts nothing.
func (*Pool) Mount(Grant, []sandbox.Layer) ([]sandbox.Layer, error) { return nil, nil }

// Close does nothing.
func (*Pool) Close() error { return nil }
