package worker

import (
	"maps"
	"slices"
	"strings"
)

// State is how a shell differs from the one that a session starts with.
type State struct {
	// Env holds the exported variables.
	Env Changes
	// Functions holds definitions, as "declare -f" prints them, by name.
	Functions Changes
	// Vars holds the unexported variables that a function names.
	Vars Changes
}

// Changes are how a set of named values differs from another.
type Changes struct {
	Set   map[string]string
	Unset map[string]bool
	// Restored names the variables that have the session's first value again, and so are no change.
	Restored []string
}

// exportSuffix starts the line that follows the definition of an exported function.
const exportSuffix = "\nexport -f "

// Definitions returns the functions, without the lines that export them.
func (s State) Definitions() map[string]string {
	definitions := maps.Clone(s.Functions.Set)
	for name, text := range definitions {
		definitions[name] = strings.TrimSuffix(text, exportSuffix+quote(name))
	}
	return definitions
}

// ExportsFunction reports whether programs inherit a function, which only bash can arrange.
func (s State) ExportsFunction() bool {
	for name, text := range s.Functions.Set {
		if strings.HasSuffix(text, exportSuffix+quote(name)) {
			return true
		}
	}
	return false
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Merge returns s followed by later. It changes neither.
func (s State) Merge(later State) State {
	return State{s.Env.merge(later.Env), s.Functions.merge(later.Functions), s.Vars.merge(later.Vars)}
}

func (c Changes) merge(later Changes) Changes {
	if len(later.Set)+len(later.Unset)+len(later.Restored) == 0 {
		return c
	}
	merged := Changes{Set: later.apply(c.Set), Unset: map[string]bool{}}
	maps.Copy(merged.Unset, c.Unset)
	maps.Copy(merged.Unset, later.Unset)
	for _, name := range later.Restored {
		delete(merged.Set, name)
		delete(merged.Unset, name)
	}
	return merged
}

// apply returns a copy of values with the changes made.
func (c Changes) apply(values map[string]string) map[string]string {
	changed := make(map[string]string, len(values)+len(c.Set))
	for name, value := range values {
		if !c.Unset[name] {
			changed[name] = value
		}
	}
	maps.Copy(changed, c.Set)
	return changed
}

// Environ returns values as sorted NAME=value entries.
func Environ(values map[string]string) []string {
	entries := make([]string, 0, len(values))
	for name, value := range values {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}

// Differing returns the entries of env that base does not have, but for those that bash sets.
func Differing(base map[string]string, env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		old, ok := base[name]
		return ok && old == value || name == "PWD" || name == "SHLVL" || name == "_"
	})
}
