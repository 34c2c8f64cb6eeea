// Package version tells which build of sinkguard is running.
package version

import "runtime/debug"

const module = "github.com/sinkguard/sinkguard"

// String returns the version that the go command stamped into the binary: a tag,
// or a pseudo-version that names the commit. In another program it is still
// sinkguard's, not the host's.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
