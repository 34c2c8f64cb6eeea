package config

import (
	"math"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/text"
)

var stateDirEntry = text.LazyRegexp(`(?m)^state_dir *:.*|"state_dir" *: *"(?:\\.|[^"\\])*"`)

// Salvage returns a config with only the state_dir of a file that Load rejects, so that
// a person can still look there after a broken edit. path is as for Load.
func Salvage(path string) (*File, error) {
	f := &File{Version: currentVersion}
	if err := f.locate(path); err != nil {
		return nil, err
	}
	src, bad := readSource(f.Path)
	if bad == nil {
		bad = f.parse(stateDirEntry().FindString(src))
	}
	if bad != nil {
		return nil, bad
	}
	f.Audit.MaxSize = math.MaxInt64 // the real limit is not known, so drop no records
	var err error
	f.StateDir, err = stateDir(f.StateDir, filepath.Dir(f.Path))
	return f, err
}
