package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// maxGlobbed bounds the directory entries that one judgement reads for its patterns.
const maxGlobbed = 50_000

// guardedMatches returns the files in the workspace that w matches now and that are hidden,
// protected or behind a link that leads out. Where neither a sandbox nor a listener will
// check those, they are judged as if the script named them. fields is what w expands to;
// past the limit, they are marked as any path at all.
func (j *judge) guardedMatches(w *syntax.Word, fields []argv.Word) (matches []argv.Word) {
	isGlob := func(field argv.Word) bool { return field.Glob }
	isUnknown := func(field argv.Word) bool { return field.Open && !field.Glob }
	if !j.noRecheck || j.mode != Unconfined && j.mode != Landlock || j.expanded ||
		!slices.ContainsFunc(fields, isGlob) || slices.ContainsFunc(fields, isUnknown) {
		return nil
	}
	config := &expand.Config{
		Env: expand.ListEnviron("PWD="+j.dir, "HOME="+j.known["HOME"], "TMPDIR="+j.known["TMPDIR"]),
		ReadDir2: func(dir string) ([]fs.DirEntry, error) {
			if j.globbed > maxGlobbed || !filepath.IsAbs(dir) {
				return nil, nil
			}
			entries, err := os.ReadDir(dir)
			j.globbed += 1 + len(entries)
			return entries, err
		},
		NullGlob: true, ExtGlob: true,
	}
	names, err := expand.Fields(config, w)
	if err != nil || j.globbed > maxGlobbed {
		for i := range fields {
			fields[i].Glob = false
		}
		return nil
	}
	for _, name := range names {
		full := name
		if !filepath.IsAbs(name) {
			full = j.dir + "/" + name
		}
		if workspace.Within(j.root, filepath.Clean(full)) && j.layout.Access(full) != workspace.Writable {
			matches = append(matches, argv.Word{Text: name})
		}
	}
	return matches
}
