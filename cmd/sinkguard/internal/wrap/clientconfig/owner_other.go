//go:build !unix

package clientconfig

import "os"

// copyOwner has nothing to do: a new file takes the access rules of its folder.
func copyOwner(*os.File, os.FileInfo) error { return nil }
