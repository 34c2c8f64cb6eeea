//go:build unix && !linux

package proc

// CanAdopt says whether Adopt works on this system.
const CanAdopt = false

// Adopt does nothing here: an orphan goes to init, and can then be reached
// only through its process group.
func Adopt() error { return nil }

// Memory is not measured here.
func Memory(int) int64 { return 0 }
