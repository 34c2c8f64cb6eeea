//go:build !linux && !darwin

package atomicfile

import "os"

// Here a new file takes the access rules of its directory.

func copyOwner(*os.File, os.FileInfo) bool { return true }

func canReplace(string, string) bool { return true }
