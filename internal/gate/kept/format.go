package kept

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/text"
)

// These types are the part of the config's format that a grant can set.
type (
	file struct {
		Version int `yaml:"version"`
		Shell   struct {
			Root  string         `yaml:"root,omitempty"`
			Lists approval.Grant `yaml:",inline"`
		} `yaml:"shell,omitempty"`
		Servers map[string]server `yaml:"servers,omitempty"`
	}
	server struct {
		Guard struct {
			Tools map[string]tool `yaml:"tools,omitempty"`
		} `yaml:"guard,omitempty"`
		Proxy struct {
			Confine approval.Grant `yaml:"confine,omitempty"`
		} `yaml:"proxy,omitempty"`
	}
	tool struct {
		Lists    approval.Grant `yaml:",inline"`
		Commands struct {
			Profile string   `yaml:"profile,omitempty"`
			Allow   []string `yaml:"allow,omitempty,flow"`
		} `yaml:"commands,omitempty"`
	}
)

const version = 1

// Format returns g as a config file. It fails for a grant that is empty, or that a
// config cannot express exactly.
func Format(g approval.Grant) (string, error) {
	f, s := file{Version: version}, server{}
	switch {
	case Describe(g) == "" || g.Workspace == "" && g.Server == "":
		return "", errors.New("the rule grants nothing to any server or workspace")
	case strings.ContainsAny(g.Tool, `*?[\,|`):
		return "", errors.New("a rule for a tool of this name would match other tools too")
	case g.Workspace != "":
		f.Shell.Root, f.Shell.Lists = g.Workspace, g
	case g.Tool == "":
		s.Proxy.Confine = g
	default:
		t := tool{Lists: g}
		t.Lists.Allow, t.Commands.Allow = nil, g.Allow
		if len(g.CommandArgs) > 0 && len(g.Allow) == 0 {
			t.Commands.Profile = "open"
		}
		s.Guard.Tools = map[string]tool{g.Tool: t}
	}
	if g.Workspace == "" {
		f.Servers = map[string]server{g.Server: s}
	}
	data, dumpErr := yaml.Dump(f, yaml.WithV3Defaults(), yaml.WithIndent(2))
	// The names come from a model, so check that they stayed text.
	read, err := parse(data)
	got, _ := json.Marshal(read) // plain data
	if want, _ := json.Marshal(g); dumpErr != nil || err != nil || string(got) != string(want) {
		return "", errors.New("the rule cannot be written as a config")
	}
	return string(data), nil
}

func parse(data []byte) (g approval.Grant, err error) {
	var f file
	if err := yaml.Unmarshal(data, &f); err != nil {
		return g, err
	}
	scopes := len(f.Servers)
	if f.Shell.Root != "" {
		g, scopes = f.Shell.Lists, scopes+1
	}
	for name, s := range f.Servers {
		g, scopes = s.Proxy.Confine, scopes+max(len(s.Guard.Tools)-1, 0)
		for name, t := range s.Guard.Tools {
			g = t.Lists
			g.Tool, g.Allow = name, t.Commands.Allow
		}
		g.Server = name
	}
	g.Workspace = f.Shell.Root
	misplaced := len(g.Hosts) + len(g.Ports) + len(g.Read) + len(g.Write)
	if g.Tool == "" {
		misplaced = len(g.FreeTextArgs) + len(g.UnwatchedArgs) + len(g.OptionArgs) + len(g.CommandArgs)
	}
	isMixed := misplaced > 0 || g.Tool == "" && g.Workspace == "" && len(g.Allow) > 0
	if f.Version != version || scopes != 1 || isMixed || Describe(g) == "" {
		return approval.Grant{}, errors.New("not a kept rule")
	}
	return g, nil
}

// Describe says what keeping g gives up, as one line that is safe to show.
func Describe(g approval.Grant) string {
	who, of := "Every command in "+g.Workspace, fmt.Sprintf("of tool %q on server %q", g.Tool, g.Server)
	if g.Workspace == "" {
		who = fmt.Sprintf("Server %q", g.Server)
	}
	var sentences []string
	add := func(items []string, format string, before ...any) {
		if len(items) > 0 {
			list := `"` + strings.Join(items, `", "`) + `"`
			sentences = append(sentences, fmt.Sprintf(format, append(before, list)...))
		}
	}
	add(g.FreeTextArgs, "Argument %[2]s %[1]s is no longer screened: only --watch can stop an injection through it.",
		of)
	add(g.UnwatchedArgs, "Argument %[2]s %[1]s is no longer watched: text in it can run any command as that server.",
		of)
	add(g.OptionArgs, "Argument %[2]s %[1]s may hold any option, also one that writes a file or runs a program.", of)
	switch {
	case g.Workspace != "":
		add(g.Allow, "In %s, commands under the rule %s run without a question, with what a yes grants them.",
			g.Workspace)
	case len(g.Allow) > 0:
		add(g.Allow, "In the command lines %s, commands under the rule %s run without a question.", of)
	default:
		add(g.CommandArgs, "Argument %[2]s %[1]s runs any command line but privilege and system "+
			"administration, with no question or sandbox.", of)
	}
	add(g.Hosts, "%s can reach %s, and send there whatever it can read.", who)
	add(strings.Fields(strings.Trim(fmt.Sprint(g.Ports), "[]")), "%s can reach port %s of this machine.", who)
	add(g.Read, "%s can read %s.", who)
	add(g.Write, "%s can read and change %s, which undo may not cover.", who)
	return text.Line(strings.Join(sentences, " "))
}
