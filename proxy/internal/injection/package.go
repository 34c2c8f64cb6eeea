package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/sink"
)

const maxFollowing = 64 // arguments after a spec in which the rest of a value is looked for

// findPackage returns a value of the call that makes the version part of a package spec anything
// but a version. A value that starts with the package's name is the whole spec, and passes.
func findPackage(r program.Report, call Call, calls []Call) *Finding {
	for _, p := range r.Packages {
		word, following := r.Args[p.Index], r.Args[p.Index+1:min(len(r.Args), p.Index+maxFollowing)]
		if !program.IsSource(word[p.Version:]) && !slices.ContainsFunc(following, isMoreThanFlag) {
			continue
		}
		spec := normalize(word[p.Name:], len(word))
		version := len(normalize(word[p.Name:p.Version], len(word)))
		line := spec + normalize(strings.Join(following, ""), maxWholeArgument)
		for v := range call.values(Data, Options) {
			at, ok := inVersion(normalize(v.text, len(line)+1), line, version, len(spec))
			if !ok || v.isName() || program.IsSource(spec[version:max(at.from, version)]) {
				continue
			}
			switch words := strings.Fields(v.text); {
			case (call.Answered || at.to < len(spec)) && accountedFor(word[p.Name:], calls):
			case program.IsSource(spec[version:min(at.to, len(spec))]):
				return v.finding(call, sink.DenyNotAVersion, "",
					"makes a package's version a path, URL, alias or git reference")
			case at.to > len(spec) && len(words) > 1 && slices.ContainsFunc(words[1:], isMoreThanFlag):
				return v.finding(call, sink.DenyNotAVersion, "", "adds more arguments after a package's version")
			}
		}
	}
	return nil
}

// inVersion returns where a value first overlaps line[version:end], unless it starts the line.
func inVersion(value, line string, version, end int) (at span, ok bool) {
	if strings.HasPrefix(line, value) && len(value) > version {
		return at, false
	}
	value = strings.TrimPrefix(value, "v") // some servers strip it
	from := max(version-len(value)+1, 1)
	if value == "" || from >= end {
		return at, false
	}
	i := strings.Index(line[from:], value)
	return span{from + i, from + i + len(value)}, i >= 0 && from+i < end
}

func isMoreThanFlag(word string) bool {
	return !strings.HasPrefix(word, "-") || strings.Contains(word, "=")
}
