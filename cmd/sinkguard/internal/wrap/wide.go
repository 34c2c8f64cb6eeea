package wrap

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// homeVariables expands the ways in which clients' configs name the home directory.
var homeVariables = strings.NewReplacer("${HOME}", "~", "${env:HOME}", "~", "${userHome}", "~", "{env:HOME}", "~",
	"$HOME", "~")

// confinement says that the server of inv is confined, and whether it still has the home directory.
func confinement(inv invocation) string {
	var paths []string
	for _, word := range inv.server[min(1, len(inv.server)):] {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		paths = append(paths, homeVariables.Replace(word))
	}
	if file, err := inv.load(); err == nil && file.StateDir != "" { // the status tells the error
		listed, always := file.ProxyFor(inv.name).Confine, kept.In(file.StateDir).Server(inv.name)
		paths = slices.Concat(paths, listed.Read, listed.Write, always.Read, always.Write)
	}
	for _, path := range paths {
		// What a relative path means depends on the client's working directory.
		if strings.IndexAny(path, "/~") == 0 && workspace.HoldsHome(workspace.Resolve(workspace.Abs("/", path))) {
			return " and confined (but it is given " + path + ", so it has your whole home directory)"
		}
	}
	return " and confined"
}
