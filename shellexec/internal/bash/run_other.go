//go:build !unix

package bash

import (
	"context"
	"runtime"
)

// Run needs a Unix system. Here it always fails.
func Run(context.Context, Script) (Result, error) {
	return Result{}, &Unsupported{"running commands on " + runtime.GOOS, "use Linux, macOS or WSL"}
}
