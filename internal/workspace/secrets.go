package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// envExamples mark a .env file as documentation.
var envExamples = []string{"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}

// IsEnvName reports whether a file name is that of a .env file, and no example.
func IsEnvName(name string) bool {
	if len(name) < 4 || !strings.EqualFold(name[:4], ".env") {
		return false
	}
	if len(name) == 4 {
		return true
	}
	return name[4] == '.' && !slices.ContainsFunc(strings.Split(strings.ToLower(name[5:]), "."), func(part string) bool {
		return slices.Contains(envExamples, part)
	})
}

// IsSecret reports whether path is an existing .env file that git does not
// track. One that is missing may be created, and a directory by that name is
// usually a Python environment.
func (l *Layout) IsSecret(path string) bool {
	if !IsEnvName(filepath.Base(path)) {
		return false
	}
	target := Resolve(path)
	info, err := os.Stat(target)
	return err == nil && !info.IsDir() && (l.tracked == nil || !l.tracked(target))
}
