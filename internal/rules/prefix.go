package rules

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

var notInToolName = text.LazyRegexp(`[^A-Za-z0-9_.-]`)

// ToolPrefix returns what stands before the names of a server's tools and prompts.
func ToolPrefix(server string) string { return notInToolName().ReplaceAllString(server, "_") + "__" }

// maxToolName is the longest name that every client takes.
const maxToolName = 64

// ListedName returns the name under which a merged server's tool is listed: prefix+tool,
// if that fits. Otherwise the prefix is cut, and if need be the tool's name, and a hash of
// both keeps the result distinct and the same in every run.
func ListedName(prefix, tool string) string {
	if len(prefix)+len(tool) <= maxToolName {
		return prefix + tool
	}
	const leastOfServer = 8
	sum := sha256.Sum256([]byte(prefix + tool))
	mark, server := fmt.Sprintf("_%x__", sum[:3]), strings.TrimSuffix(prefix, "__")
	name := server[:min(len(server), max(maxToolName-len(mark)-len(tool), leastOfServer))] + mark + tool
	return strings.ToValidUTF8(name[:min(len(name), maxToolName)], "")
}

var shortenedMark = text.LazyRegexp(`_[0-9a-f]{6}__`)

// MayBeShortened reports whether name has the form that [ListedName] gives a long one.
func MayBeShortened(name string) bool { return shortenedMark().MatchString(name) }

// CheckServerNames returns an error unless each server gets a prefix of its own.
func CheckServerNames(names []string) error {
	owners := map[string]string{}
	for _, name := range names {
		if name == "" {
			return errors.New("a server has an empty name")
		}
		if other, taken := owners[ToolPrefix(name)]; taken {
			return fmt.Errorf("the tools of servers %q and %q would both be named %sNAME; rename one", other, name,
				ToolPrefix(name))
		}
		owners[ToolPrefix(name)] = name
	}
	return nil
}
