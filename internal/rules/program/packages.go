package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/text"
)

// A Package is a spec such as name@1.2 or name>=1.2 that an installer is given.
type Package struct {
	Index int // of the argument that ends with it
	// Name and Version are the offsets in that argument at which those parts start.
	Name, Version int
}

// installers take package specs in the syntax of npm or of pip.
var installers = strings.Fields("npm npx pnpm pnpx yarn corepack bun bunx pip pipx uv uvx")

var (
	// nodeInstaller matches the script that node runs for one of them.
	nodeInstaller = text.LazyRegexp(`(?:^|/)(npm|npx|pnpm|pnpx|yarn)(?:-cli|-[\d.]+)?(?:\.c?js)?$`)
	// specStart matches up to the version part, in an operand or in an option that takes a spec.
	specStart = text.LazyRegexp(
		`^(--(?:package|with|from|spec)=)?(?:@[\w.-]+/)?\w[\w.-]*\s*(?:\[[^\]]*\])?\s*(?:@|===?|[~!<>]=|[<>])\s*`)
)

// packages returns the specs that a command installs or runs.
func packages(name string, f *Facts) (found []Package) {
	// After an option that the tables do not know, the subcommand is in doubt.
	fetches := f.Class == Install || f.Doubt != nil && f.Doubt.Class == Install || f.verb(0, "pack", "exec") ||
		f.Args.Has("--package", "--with")
	if !fetches || !slices.Contains(installers, Unversioned(name)) {
		return nil
	}
	words := f.Args.Words
	if n := len(f.Commands); n > 0 {
		// The last place where the tool's name may stand. What follows are its own arguments.
		words = words[:min(len(words), len(words)-len(f.Commands[n-1].Words)+1)]
	}
	for i, w := range words {
		if m := specStart().FindStringSubmatch(w.Text); m != nil {
			found = append(found, Package{Index: i + 1, Name: len(m[1]), Version: len(m[0])})
		}
	}
	return found
}

// IsSource reports whether an installer reads a version part as a path, a URL, an
// alias or a git reference, and not as a version, a range or a tag.
func IsSource(version string) bool {
	version = strings.TrimSpace(version)
	return strings.ContainsAny(version, `/\:@`) || strings.HasPrefix(version, ".") ||
		argshape.IsArchive([]byte(version))
}
