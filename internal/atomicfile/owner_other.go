//go:build !unix

package atomicfile

import "os"

// copyOwner has nothing to do: a new file takes the access rules of its directory.
func copyOwner(*os.File, os.FileInfo) error { return nil }
