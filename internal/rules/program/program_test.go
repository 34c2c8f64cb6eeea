package program

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// Rows compile on first use, so a mistake in one would otherwise wait for it.
// Every row must also cope with its own words in any order, or missing, or unknown.
func TestEveryRow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(programs())) {
		p := Lookup(name)
		if p == unknown {
			t.Errorf("%s is not found", name)
		}
		text := strings.Join(p.attributes, " ")
		own := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t\n,=?<>!^", c) })
		pool := argv.Literal(append(own, "", "-", "--", "-c", "-exec", ";", "+", "{}", "a=b", "run")...)
		pool = append(pool, anyWords, argv.Word{Text: "-o", Open: true})
		for i := range 200 {
			args := make([]argv.Word, i%6)
			for k := range args {
				args[k] = pool[r.IntN(len(pool))]
			}
			f := p.Inspect(name, args)
			if !strings.HasPrefix(f.Name, name) ||
				slices.ContainsFunc(f.Commands, func(c Inner) bool { return len(c.Words) == 0 }) {
				t.Fatalf("%s %v: %+v", name, args, f)
			}
		}
	}
}

func TestTableIsWellFormed(t *testing.T) {
	seen := map[string]bool{}
	for line := range strings.Lines(strings.ReplaceAll(table, "\n\t\t", " ")) {
		key, value, ok := strings.Cut(line, ": ")
		switch {
		case line[0] == '#', strings.TrimSpace(line) == "":
		case !ok, line[0] != '\t' && !slices.Contains(classNames, key):
			t.Errorf("no row or attribute: %q", line)
		case key == "\tstyle":
			for style := range strings.FieldsSeq(value) {
				if !slices.Contains(strings.Fields("builtin ordered single-dash complete verbs"), style) {
					t.Errorf("no style: %q", style)
				}
			}
		case line[0] != '\t':
			for name := range strings.FieldsSeq(value) {
				if seen[name] {
					t.Errorf("two rows for %s", name)
				}
				seen[name] = true
			}
		}
	}
}
