package clientconfig

import (
	"fmt"
	"strings"
)

// A Setting is what an entry says of its server's surroundings, with variables
// unexpanded.
type Setting struct {
	Env []string // NAME=value
	Dir string
}

// Line returns the line on which a server's entry starts.
func (f *File) Line(s *Server) int { return f.lineAt(s.at) }

// Sets reports whether an entry gives key a value other than false or an empty one.
func (s *Server) Sets(key string) bool {
	m := s.entry.get(key)
	return m != nil && !m.isNull() && (len(m.items) > 0 || m.value != "" && m.value != "false")
}

// Setting returns a server's env and cwd. An error starts with the line, as
// Server.Problem does.
func (f *File) Setting(s *Server) (Setting, error) {
	malformed := func(m *member, problem string) (Setting, error) {
		return Setting{}, fmt.Errorf("line %d: %s", f.lineAt(m.keyStart), problem)
	}
	if cwd := s.entry.get("cwd"); cwd != nil && !cwd.isNull() && cwd.kind != stringNode {
		return malformed(cwd, "cwd is not a string")
	}
	setting := Setting{Dir: s.entry.lookup("cwd")}
	env := s.env
	if env == nil || env.isNull() {
		return setting, nil
	}
	if env.kind != objectNode {
		return malformed(env, `env is not an object such as {"NAME": "value"}`)
	}
	for _, m := range env.members {
		switch {
		case m.key == "" || strings.ContainsAny(m.key, "=\x00"):
			return malformed(m, "a key of env cannot name a variable")
		case m.kind == objectNode || m.kind == arrayNode:
			return malformed(m, "a value of env is not a string")
		case !m.isNull():
			setting.Env = append(setting.Env, m.key+"="+m.value)
		}
	}
	return setting, nil
}
