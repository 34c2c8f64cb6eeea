package program

import (
	"maps"
	"math/rand/v2"
	"regexp"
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
			f := Inspect(name, args)
			if !strings.HasPrefix(f.Name, name) ||
				slices.ContainsFunc(f.Commands, func(c Inner) bool { return len(c.Words) == 0 }) {
				t.Fatalf("%s %v: %+v", name, args, f)
			}
		}
	}
}

// The table is read with no checks, so each kind of mistake in it must fail here.
func TestTableIsWellFormed(t *testing.T) {
	if faults := faultsIn(table); faults != nil {
		t.Error(strings.Join(faults, "\n"))
	}
	for _, bad := range []string{
		"reed: a", "read a", "read: a\nwrite: a", "\tstyle: ordered", "read: a\n    style: ordered",
		"read: a\n\tstile: ordered", "read: a\n\tstyle: orderd", "read: a\n\toptions: -o=x", "read: a\n\toptions: o",
		"read: a\n\toptions: -a\n\toptions: -b", "read: a\n\twrite: -o\n\toptions: -o=", "read: a\n\tsub b: -a, -b",
		"read: a\n\tinspect: reeds", "read: a\n\tinspect: reads writes",
		"read: a\n\tinspect: none\n\tinspect -x: reads",
	} {
		if faultsIn(bad) == nil {
			t.Errorf("%q passes", bad)
		}
	}
}

func faultsIn(table string) (faults []string) {
	const option = `(-[^ ,=?]+,)*-[^ ,=?]+([=?][<>/!^$%2]?)?`
	const inspectors = `(opaque [^,]+|[a-z-]+( \d| -[a-z-]+)?)`
	list := func(item, separator string) string { return item + "(" + separator + item + ")*" }
	type kind struct {
		form    *regexp.Regexp
		repeats bool
	}
	of := func(form string, repeats bool) kind { return kind{regexp.MustCompile("^" + form + "$"), repeats} }
	class := "(" + strings.Join(classNames, "|") + "): .+"
	kinds := []kind{ // a row, then its attributes in their order
		of(class, true),
		of("\tstyle: "+list("(builtin|ordered|single-dash|complete|verbs|names-files)", " "), false),
		of("\toptions: "+list(option, " +"), false),
		of("\taliases: .+", false),
		of("\tsub [a-z -]+: +"+list(option, " +"), true),
		of("\t"+class, true),
		of("\tunsafe: "+list(`-\S+`, " "), false),
		of("\tinspect [^:]+: "+list(inspectors, ", "), true),
		of("\tinspect: "+list(inspectors, ", "), false),
	}
	seen, last := map[string]bool{}, len(kinds)
	for line := range strings.SplitSeq(strings.ReplaceAll(table, "\n\t\t", " "), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		i := slices.IndexFunc(kinds, func(k kind) bool { return k.form.MatchString(line) })
		if i < 0 || i > 0 && (i < last || i == last && !kinds[i].repeats) {
			faults = append(faults, "malformed or out of order: "+line)
		}
		last = i
		key, value, _ := strings.Cut(line, ": ")
		if i == 0 {
			for name := range strings.FieldsSeq(value) {
				if seen[name] {
					faults = append(faults, "two rows for "+name)
				}
				seen[name] = true
			}
		} else if strings.HasPrefix(key, "\tinspect") {
			for text := range strings.SplitSeq(value, ", ") {
				if inspector(text) == nil {
					faults = append(faults, "no inspector: "+text)
				}
			}
		}
	}
	return faults
}
