package worker

import (
	"os"
	"path/filepath"
	"strings"
)

// LookPath returns the file that bash, in dir, would execute for a command's name,
// spelled as bash would. It returns "" if there is none, or if that is in doubt.
func LookPath(name, searchPath, dir string) string {
	if strings.Contains(name, "/") {
		if filepath.IsAbs(name) && isProgram(name) || !filepath.IsAbs(name) && isProgram(dir+"/"+name) {
			return name
		}
		return ""
	}
	for entry := range strings.SplitSeq(searchPath, ":") {
		if !filepath.IsAbs(entry) {
			return ""
		}
		if path := strings.TrimSuffix(entry, "/") + "/" + name; isProgram(path) {
			return path
		}
	}
	return ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
