package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/text"
)

// maxListed is how many names a hint lists where none is near.
const maxListed = 8

// Hint returns the end of a warning: the candidate nearest to name, or else a list of the candidates.
func Hint(name string, candidates []string) string {
	if near, ok := text.Nearest(name, candidates); ok {
		return didYouMean(near)
	}
	candidates = slices.Compact(slices.Sorted(slices.Values(candidates)))
	if len(candidates) == 0 {
		return ""
	}
	var listed []string
	for _, candidate := range candidates[:min(len(candidates), maxListed)] {
		listed = append(listed, fmt.Sprintf("%.80q", candidate))
	}
	if more := len(candidates) - len(listed); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more", more))
	}
	return "; there are " + strings.Join(listed, ", ")
}

// toolHint is Hint for a name that may be a glob. The text before the first
// wildcard is compared with as much of each tool's name.
func toolHint(glob string, tools []string) string {
	if n := strings.IndexAny(glob, "*?["); n > 0 {
		starts := make([]string, len(tools))
		for i, tool := range tools {
			starts[i] = tool[:min(len(tool), n)]
		}
		if near, ok := text.Nearest(glob[:n], starts); ok {
			return didYouMean(tools[slices.Index(starts, near)])
		}
	}
	return Hint(glob, tools)
}

func presetHint(tools []string) string {
	if p, ok := preset.ForTools(tools); ok {
		return didYouMean(p.Name)
	}
	return ""
}

const didYouMeanPrefix = "; did you mean "

func didYouMean(name string) string { return fmt.Sprintf("%s%.128q?", didYouMeanPrefix, name) }
