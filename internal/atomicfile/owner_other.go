//go:build !linux && !darwin

package atomicfile

import "os"

// imitate has nothing to do: a new file takes the access rules of its directory.
func imitate(*os.File, string, os.FileInfo) bool { return true }
