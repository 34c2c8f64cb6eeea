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
	Name    Role = '$' // the name of a variable that is set
	Setting Role = '%' // NAME=value, for the command that is started
)

type declared struct {
	name     string
	role     Role
	attached bool // the value is optional, so it never is the next argument
	pair     bool // takes two values
	unknown  bool // it is not declared after all
}

// Syntax is how one program reads its arguments.
type Syntax struct {
	Ordered    bool // options end at the first operand
	SingleDash bool // -name is one option, not four
	Complete   bool // an option that is not declared takes no value

	sub     map[string]*Syntax // of what follows each subcommand
	verbs   map[string]string
	options map[string]declared
	sorted  []string // the keys of options
}

// Declare sets the options from a list such as
// "-f,--force -o,--output=> -i,--in-place?". Commas join aliases, and the last
// is the option's name. "=" marks a value and may be followed by a [Role], "?"
// in its place marks a value that can only be attached, and "=2" two values.
func (s *Syntax) Declare(options string) {
	s.options = map[string]declared{}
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
	s.sorted = slices.Sorted(maps.Keys(s.options))
}

// DeclareSub sets the options that follow some subcommands.
func (s *Syntax) DeclareSub(verbs, options string) {
	if s.sub == nil {
		s.sub = map[string]*Syntax{}
	}
	sub := &Syntax{}
	sub.Declare(options)
	for verb := range strings.FieldsSeq(verbs) {
		s.sub[verb] = sub
	}
}

// Alias declares other names for subcommands, such as "i,add,install t,test".
// The last of each group is the name that rules are matched against.
func (s *Syntax) Alias(groups string) {
	s.verbs = map[string]string{}
	for group := range strings.FieldsSeq(groups) {
		for name := range strings.SplitSeq(group, ",") {
			s.verbs[name] = group[strings.LastIndex(group, ",")+1:]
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

	Declared bool // the syntax knows it

	ofSub    bool // it stands after the subcommand
	hasValue bool
	next     *Word // the operand after an option that may take a value
}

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

// Values returns the value of each option that has the name.
func (a *Args) Values(name string) (values []Word) {
	for _, o := range a.Options {
		if o.Name == name {
			values = append(values, o.Value)
		}
	}
	return values
}

// Rest returns the arguments from the nth operand on.
func (a *Args) Rest(n int) []Word {
	if n >= len(a.Operands) {
		return nil
	}
	return a.Words[a.Operands[n].Index:]
}

// Stray returns an open word that may turn out to be an option, or else the zero
// Word. It prefers one that will not be judged again.
func (a *Args) Stray() (stray Word) {
	for _, o := range a.Operands {
		if o.maybeOption && !stray.Final {
			stray = o.Word
		}
	}
	return stray
}

// Parse reads words, which exclude the program's name, as getopt_long would.
func (s *Syntax) Parse(words []Word) Args {
	a := Args{Words: words, Operands: make([]Operand, 0, len(words))}
	ended, pending, top := false, false, s
	for i := 0; i < len(words); i++ {
		w := words[i]
		switch {
		case !ended && w.Is("--"):
			ended, pending = true, false
		case !ended && s.isOption(w):
			first, index := len(a.Options), i
			i = s.option(&a, i)
			for k := range a.Options[first:] {
				o := &a.Options[first+k]
				o.Index, o.End, o.ofSub = index, i+1, s != top
			}
			last := &a.Options[len(a.Options)-1]
			pending = !last.Declared && !last.hasValue && !s.Complete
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
			if sub := s.sub[w.Text]; sub != nil && !w.Open {
				s = sub
			} else if s.sub != nil && !pending {
				s = &Syntax{}
			} else if s.Ordered && !pending && !w.MaybeOption() {
				ended = true
			}
			pending = false
		}
	}
	return a
}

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
		return a.add(s.lookup(name), i, attached, len(name)+1)
	}
	for at := 1; at < len(w.Text); at++ {
		d, rest := s.lookup("-"+w.Text[at:at+1]), w.Text[at+1:]
		if d.role != Flag {
			return a.add(d, i, rest != "" || w.Open, at+1)
		}
		attached := strings.HasPrefix(rest, "=")
		if a.add(d, i, attached, at+2); attached {
			break
		}
	}
	return i
}

// add adds the option d in argument i, whose value may be attached at an offset. It
// returns the last index it used.
func (a *Args) add(d declared, i int, attached bool, offset int) int {
	o := Option{Name: d.name, Role: d.role, Declared: !d.unknown}
	if attached {
		o.Value, o.hasValue = a.Words[i].From(offset), true
	} else if d.role != Flag && !d.attached && i+1 < len(a.Words) {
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
func (s *Syntax) lookup(name string) declared {
	if s.SingleDash && strings.HasPrefix(name, "--") {
		name = name[1:]
	}
	i, found := slices.BinarySearch(s.sorted, name)
	if found || len(name) > 2 && name[1] == '-' && i < len(s.sorted) && strings.HasPrefix(s.sorted[i], name) {
		return s.options[s.sorted[i]]
	}
	return declared{name: name, unknown: true}
}
