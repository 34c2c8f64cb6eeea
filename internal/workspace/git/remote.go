package git

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// sshURL matches the two ways in which git names a repository behind ssh.
var sshURL = text.LazyRegexp(`^(?:(?:git\+)?ssh://|[\w.@-]+:(?:[^/:]|/[^/]))`)

// Settings returns the user's settings, and then those of the repository that holds dir.
func Settings(root, dir string) []Setting {
	settings := ReadUser(root).Settings
	if top := Top(dir); top != "" {
		settings = append(settings, ReadConfig(filepath.Join(CommonDir(Dir(top)), "config"))...)
	}
	return settings
}

// UsesSSH reports whether git clone, fetch, pull or ls-remote with these arguments will log in over ssh.
func UsesSSH(settings []Setting, args []string) bool {
	urlsOf := func(wanted func(remote string) bool) (urls []string) {
		for _, s := range settings {
			if s.Name() == "remote.url" && wanted(s.Subsection) {
				urls = append(urls, s.Value)
			}
		}
		return urls
	}
	urls := urlsOf(func(remote string) bool { return slices.Contains(args, remote) || slices.Contains(args, "--all") })
	isURL := func(arg string) bool { return strings.Contains(arg, ":") && arg[0] != '-' }
	if i := slices.IndexFunc(args, isURL); urls == nil && i >= 0 {
		urls = args[i : i+1]
	} else if urls == nil && !slices.Contains(args, "clone") {
		if urls = urlsOf(func(remote string) bool { return remote == "origin" }); urls == nil {
			urls = urlsOf(func(string) bool { return true })
		}
	}
	return slices.ContainsFunc(urls, func(url string) bool {
		for _, s := range settings {
			if rest, ok := strings.CutPrefix(url, s.Value); ok && s.Name() == "url.insteadof" {
				return sshURL().MatchString(s.Subsection + rest)
			}
		}
		return sshURL().MatchString(url)
	})
}
