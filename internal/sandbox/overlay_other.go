//go:build !linux

package sandbox

// Overlays are mounted only on Linux.
type Overlays map[string]struct{}

// Refresh mounts nothing here.
func (Overlays) Refresh([]Layer) []Layer { return nil }
