package sandbox

import "path/filepath"

// A Layer shows commands the directory at Path, and keeps their changes to it in Dir,
// which they must not be able to write. Only the Namespaces tier has layers.
type Layer struct{ Path, Dir string }

const layerArg = "layer=%q %q"

// source returns what is mounted at a path of s.Write.
func (s *Spec) source(path string) string {
	for _, layer := range s.Layers {
		if layer.Path == path {
			return layer.merged()
		}
	}
	return path
}

// Upper returns the directory that holds the changed files.
func (l Layer) Upper() string { return filepath.Join(l.Dir, "upper") }

// merged is where the overlay is mounted first. If that mount is lost, commands get an
// empty directory, and not the user's.
func (l Layer) merged() string { return filepath.Join(l.Dir, "merged") }
