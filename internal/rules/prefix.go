package rules

import (
	"errors"
	"fmt"

	"github.com/sinkguard/sinkguard/internal/text"
)

var notInToolName = text.LazyRegexp(`[^A-Za-z0-9_.-]`)

// ToolPrefix returns what stands before the names of a server's tools and prompts.
func ToolPrefix(server string) string { return notInToolName().ReplaceAllString(server, "_") + "__" }

// CheckServerNames returns an error unless each server gets a prefix of its own.
func CheckServerNames(names []string) error {
	owners := map[string]string{}
	for _, name := range names {
		if name == "" {
			return errors.New("a server has an empty name")
		}
		if other, taken := owners[ToolPrefix(name)]; taken {
			return fmt.Errorf("the tools of servers %q and %q would both be named %sNAME; rename one", other, name, ToolPrefix(name))
		}
		owners[ToolPrefix(name)] = name
	}
	return nil
}
