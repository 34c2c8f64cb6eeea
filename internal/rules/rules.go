// Package rules holds what the guard's rules are made of. This package has the names of
// tools: globs, the prefixes of merged servers, and the requests that count as tools.
package rules

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// MatchTool reports whether name is glob itself, or matches it. A slash is an
// ordinary character.
func MatchTool(glob, name string) bool {
	ok, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok || glob == name
}

// CheckToolGlob returns an error for a glob that cannot match what its author meant.
func CheckToolGlob(glob string) error {
	switch _, err := path.Match(strings.ReplaceAll(glob, "/", "\x00"), ""); {
	case strings.TrimSpace(glob) == "":
		return errors.New("an empty name matches no tool; remove it")
	case strings.ContainsAny(glob, ",|"):
		return errors.New("one item names one tool or glob; give each its own item, or write ? for this character")
	case err != nil:
		return errors.New(`not a valid glob; close each [ with ], or write \[ for the character`)
	}
	return nil
}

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

// Requests other than tool calls also carry text for a server to act on. Rules and the
// audit log treat each kind as a call to a tool of one of these names.
const (
	ResourceTool   = "resources/read" // with the argument uri; also for subscriptions
	PromptTool     = "prompts/get"
	CompletionTool = "completion/complete"
)

// IsRequestTool reports whether name is one of those three.
func IsRequestTool(name string) bool {
	return name == ResourceTool || name == PromptTool || name == CompletionTool
}

var percentEscape = text.LazyRegexp(`%[[:xdigit:]]{2}`)

// PercentDecode returns uri with its escapes decoded. Unlike net/url it leaves a
// malformed escape in place, as lenient servers do, and decodes the others.
func PercentDecode(uri []byte) []byte {
	if bytes.IndexByte(uri, '%') < 0 {
		return uri
	}
	return percentEscape().ReplaceAllFunc(uri, func(escape []byte) []byte {
		decoded, _ := hex.AppendDecode(nil, escape[1:])
		return decoded
	})
}
