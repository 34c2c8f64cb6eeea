package worker

import (
	"maps"
	"slices"
	"strings"
)

// Merge returns c followed by later. It changes neither.
func (c Changes) Merge(later Changes) Changes {
	if len(later.Set)+len(later.Unset) == 0 {
		return c
	}
	merged := Changes{Set: later.apply(c.Set), Unset: map[string]bool{}}
	maps.Copy(merged.Unset, c.Unset)
	maps.Copy(merged.Unset, later.Unset)
	return merged
}

// apply returns a copy of env with the changes made.
func (c Changes) apply(env map[string]string) map[string]string {
	changed := make(map[string]string, len(env)+len(c.Set))
	for name, value := range env {
		if !c.Unset[name] {
			changed[name] = value
		}
	}
	maps.Copy(changed, c.Set)
	return changed
}

// perCall are the variables that the shell sets anew for each call.
var perCall = []string{"PWD", "SHLVL", "_"}

func diff(before map[string]string, after []string) Changes {
	c := Changes{Set: map[string]string{}, Unset: map[string]bool{}}
	for name := range before {
		c.Unset[name] = true
	}
	for _, entry := range after {
		name, _, _ := strings.Cut(entry, "=")
		delete(c.Unset, name)
	}
	for _, entry := range differing(before, after) {
		name, value, _ := strings.Cut(entry, "=")
		c.Set[name] = value
	}
	return c
}

// differing returns the entries of env that base does not have.
func differing(base map[string]string, env []string) (entries []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if old, ok := base[name]; (!ok || old != value) && !slices.Contains(perCall, name) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func environ(env map[string]string) []string {
	entries := make([]string, 0, len(env))
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}
