package argv

import (
	"maps"
	"slices"
	"strings"
)

// Role says what a program does with an option's value.
type Role byte

// The roles, as they are written after "=" in a [Syntax] declaration.
const (
	Flag    Role = 0   // takes no value
	Text    Role = '=' // plain text
	Input   Role = '<' // a path that is read
	Output  Role = '>' // a path that is written
	Dir     Role = '/' // a directory to work in
	Script  Role = '!' // a command line for a shell
	Program Role = '^' // the name of a program to start
)

type declared struct {
	name     string
	role     Role
	attached bool // the value is optional, so it never is the next argument
	pair     bool // takes two values
}

// Syntax is how one program reads its arguments.
type Syntax struct {
	Ordered    bool // options end at the first operand
	SingleDash bool // -name is one option, not four
	Complete   bool // an option that is not declared takes no value

	// Sub holds the syntax of what follows each subcommand.
	Sub map[string]*Syntax

	options map[string]declared
	long    []string
	verbs   map[string]string
}

// Declare returns the syntax for a list of options such as
// "-f,--force -o,--output=> -i,--in-place?". Commas join aliases, and the last
// is the option's name. "=" marks a value and may be followed by a [Role], "?"
// in its place marks a value that can only be attached, and "=2" two values.
func Declare(options string) *Syntax {
	s := &Syntax{options: map[string]declared{}}
	for _, field := range strings.Fields(options) {
		var d declared
		if i := strings.IndexAny(field, "=?"); i >= 0 {
			d.role, d.attached, d.pair = Text, field[i] == '?', field[i+1:] == "2"
			if i+1 < len(field) && !d.pair {
				d.role = Role(field[i+1])
			}
			field = field[:i]
		}
		names := strings.Split(field, ",")
		d.name = names[len(names)-1]
		for _, name := range names {
			s.options[name] = d
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.options)) {
		if strings.HasPrefix(name, "--") {
			s.long = append(s.long, name)
		}
	}
	return s
}

// Alias declares other names for subcommands, such as "i,add,install t,test".
// The last of each group is the name that rules are matched against.
func (s *Syntax) Alias(groups string) {
	s.verbs = map[string]string{}
	for _, group := range strings.Fields(groups) {
		names := strings.Split(group, ",")
		for _, name := range names {
			s.verbs[name] = names[len(names)-1]
		}
	}
}

// Option is one option of a command.
type Option struct {
	Name  string // the declared name if there is one, else as written
	Role  Role
	Value Word
	Index int // position among the arguments
	End   int // index of the first argument after the option and its value

	declared bool
	ofSub    bool // it stands after the subcommand
	hasValue bool
	next     *Word // the operand after an option that may take a value
}

// Declared reports whether the syntax knows the option.
func (o Option) Declared() bool { return o.declared }

// Operand is an argument that is not an option.
type Operand struct {
	Word
	Index int // position among the arguments

	maybeValue  bool // follows an option that may take a value
	maybeOption bool
}

// Args is a command's arguments as the program reads them.
type Args struct {
	Words    []Word
	Options  []Option
	Operands []Operand
}

// Find returns the first option that has one of the names, or nil.
func (a *Args) Find(names ...string) *Option {
	for i := range a.Options {
		if slices.Contains(names, a.Options[i].Name) {
			return &a.Options[i]
		}
	}
	return nil
}

// Has reports whether an option has one of the names.
func (a *Args) Has(names ...string) bool { return a.Find(names...) != nil }

// Rest returns the arguments from the nth operand on.
func (a *Args) Rest(n int) []Word {
	if n >= len(a.Operands) {
		return nil
	}
	return a.Words[a.Operands[n].Index:]
}

// Stray returns an open word that may turn out to be an option, if there is
// one. It prefers one that will not be judged again.
func (a *Args) Stray() (stray Word, ok bool) {
	for _, o := range a.Operands {
		if o.maybeOption && (!ok || o.Final) {
			stray, ok = o.Word, true
		}
	}
	return stray, ok
}

// Parse reads words, which exclude the program's name, as getopt_long would.
func (s *Syntax) Parse(words []Word) *Args {
	a := &Args{Words: words, Operands: make([]Operand, 0, len(words))}
	ended, pending, top := false, false, s
	for i := 0; i < len(words); i++ {
		w := words[i]
		switch {
		case !ended && w.Is("--"):
			ended, pending = true, false
		case !ended && s.isOption(w):
			first, index := len(a.Options), i
			i = s.option(a, i)
			for k := range a.Options[first:] {
				o := &a.Options[first+k]
				o.Index, o.End, o.ofSub = index, i+1, s != top
			}
			last := &a.Options[len(a.Options)-1]
			pending = !last.declared && !last.hasValue && !s.Complete
			if last.Value.Many && last.Value.MaybeOption() {
				// The value may split, and the rest of it be anything.
				a.Operands = append(a.Operands, Operand{Word: last.Value, Index: i, maybeOption: true})
			}
		default:
			if pending {
				a.Options[len(a.Options)-1].next = &words[i]
			}
			if verb, ok := s.verbs[w.Text]; ok && !w.Open && len(a.Operands) == 0 {
				w.Text = verb
			}
			a.Operands = append(a.Operands, Operand{w, i, pending, !ended && w.MaybeOption()})
			if sub := s.Sub[w.Text]; sub != nil && !w.Open {
				s = sub
			} else if s.Sub != nil && !pending {
				s = undeclared
			} else if s.Ordered && !pending && !w.MaybeOption() {
				ended = true
			}
			pending = false
		}
	}
	return a
}

var undeclared = Declare("")

// isOption reports whether w is an option whose name is known.
func (s *Syntax) isOption(w Word) bool {
	if len(w.Text) < 2 || w.Text[0] != '-' {
		return false
	}
	if !w.Open {
		return true
	}
	if s.SingleDash || w.Text[1] == '-' {
		return strings.Contains(w.Text, "=")
	}
	return s.options[w.Text[:2]].role != Flag
}

// option adds the options in argument i, and returns the last index it used.
func (s *Syntax) option(a *Args, i int) int {
	w := a.Words[i]
	if s.SingleDash || w.Text[1] == '-' {
		name, _, attached := strings.Cut(w.Text, "=")
		d, ok := s.lookup(name)
		o := Option{Name: d.name, Role: d.role, declared: ok}
		if attached {
			o.Value, o.hasValue = w.From(len(name)+1), true
		}
		return a.add(o, d, i)
	}
	for at := 1; at < len(w.Text); at++ {
		d, ok := s.lookup("-" + w.Text[at:at+1])
		o := Option{Name: d.name, Role: d.role, declared: ok}
		if more := at+1 < len(w.Text); d.role != Flag && (more || w.Open) {
			o.Value, o.hasValue = w.From(at+1), true
		} else if more && w.Text[at+1] == '=' {
			o.Value, o.hasValue = w.From(at+2), true
		}
		if end := a.add(o, d, i); o.hasValue || d.role != Flag {
			return end
		}
	}
	return i
}

func (a *Args) add(o Option, d declared, i int) int {
	if d.role != Flag && !d.attached && !o.hasValue && i+1 < len(a.Words) {
		i++
		o.Value, o.hasValue = a.Words[i], true
	}
	if d.pair && i+1 < len(a.Words) {
		i++
	}
	a.Options = append(a.Options, o)
	return i
}

// lookup resolves aliases and abbreviations.
func (s *Syntax) lookup(name string) (declared, bool) {
	if s.SingleDash && strings.HasPrefix(name, "--") {
		name = name[1:]
	}
	if d, ok := s.options[name]; ok {
		return d, true
	}
	if len(name) > 2 {
		if i, _ := slices.BinarySearch(s.long, name); i < len(s.long) && strings.HasPrefix(s.long[i], name) {
			return s.options[s.long[i]], true
		}
	}
	return declared{name: name}, false
}
