package injection

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
)

const (
	maxPathLen = 160  // bytes, before a path is cut short
	maxNumbers = 1024 // values, after which numbers are left out as bulk data

	// Linux takes no longer argument for a program, so no script holds a longer value whole.
	maxWholeArgument = 128 << 10
	keptAtEachEnd    = 16 << 10
)

// A Call is one call's part in a comparison.
type Call struct {
	Arguments *Arguments
	// Trust says what a top-level argument is meant to hold. If nil, each is [Data].
	Trust func(argument string) Trust
	// Quoted, if set, says whether the server has been seen to put an argument in quotes, and never bare.
	Quoted func(argument string) bool
	// Answered is set once the server has answered. Its text then counts as an option
	// or a package source only if it is just that, and no other call accounts for it.
	Answered bool
	// Unlikely is set if the script was probably not written for this call. Neither
	// boilerplate nor a script that is one line of its text then counts against it.
	Unlikely bool
	// CanAsk is set if a person can still be asked about the call, so that a finding
	// may be of the kind [Program].
	CanAsk bool
	// Operands names the arguments that have been a program's operand. A script that is just
	// such a word is that program's doing, as when "npm run jest" runs "jest".
	Operands []string
}

// Trust is what an argument is meant to hold. Each level admits those before it.
type Trust uint8

// The levels of trust.
const (
	Data        Trust = iota
	Options           // any option
	Anything          // it is not compared
	CommandLine       // the other arguments of its call may also hold options for its program
)

// Arguments holds the text of one call's arguments: the strings and numbers at any
// depth, the keys, and the names of the arguments.
type Arguments struct {
	size   int
	values func() []value
	short  bool // it is the result of Shortened
}

// A value is one string or number of a call.
type value struct {
	text     string
	path     *pathStep // for a key, that of its object
	argument string    // the top-level argument that it belongs to
	isKey    bool
	isNumber bool
}

// A pathStep is a step into an object or a list. The arguments object is nil.
type pathStep struct {
	parent *pathStep
	key    string
	index  int // -1 in an object
}

// NewArguments keeps a copy of a JSON object, and reads it when it is first compared,
// since most calls never start a program. Of malformed JSON, the text before the fault counts.
func NewArguments(object []byte) *Arguments {
	object = bytes.Clone(object)
	return &Arguments{size: len(object), values: sync.OnceValue(func() []value { return readValues(object) })}
}

// Shortened returns the arguments with only the two ends of each that is too long to
// stand whole in a script. That bounds what a large call costs the comparisons after it.
func (a *Arguments) Shortened() *Arguments {
	if a.size <= maxWholeArgument || a.short {
		return a
	}
	all := a.values
	return &Arguments{size: a.size, short: true, values: sync.OnceValue(func() (kept []value) {
		for values := all(); len(values) > 0; {
			n, size := 0, 0
			for ; n < len(values) && values[n].argument == values[0].argument; n++ {
				size += len(values[n].text) + 1
			}
			if size <= maxWholeArgument {
				kept = append(kept, values[:n]...)
			} else {
				kept = append(kept, ends(values[:n])...)
			}
			values = values[n:]
		}
		return kept
	})}
}

// ends returns the text at the start and at the end of values, in memory of its own.
func ends(values []value) (kept []value) {
	const overhead = 64 // a value costs as much to compare as this many bytes of text
	room := keptAtEachEnd
	for i := 0; i < len(values) && room > 0; i++ {
		v := values[i]
		text := strings.TrimLeft(v.text, " \t")
		v.text = strings.Clone(text[:min(len(text), room)])
		kept, room = append(kept, v), room-len(v.text)-overhead
	}
	head := len(kept)
	for i, room := len(values)-1, keptAtEachEnd; i >= head-1 && room > 0; i-- {
		v := values[i]
		text := strings.TrimRight(v.text, " \t")
		v.text = strings.Clone(text[max(len(text)-room, 0):])
		kept, room = append(kept, v), room-len(v.text)-overhead
	}
	slices.Reverse(kept[head:])
	return kept
}

// values yields the call's values with the trust in each. An argument's name has none.
func (c Call) values() iter.Seq2[*value, Trust] {
	return func(yield func(*value, Trust) bool) {
		var trust Trust
		values := c.Arguments.values()
		for i := range values {
			v := &values[i]
			if v.isName() {
				if trust = Data; !yield(v, Data) {
					return
				}
				if c.Trust != nil {
					trust = c.Trust(v.argument)
				}
			} else if !yield(v, trust) {
				return
			}
		}
	}
}

// isName reports whether v is the name of a top-level argument.
func (v *value) isName() bool { return v.isKey && v.path == nil }

func readValues(arguments []byte) []value {
	dec := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true))
	var (
		values   []value
		open     []*pathStep // the lists and objects being read
		key      string
		argument string
	)
	for {
		within, count := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return values
		}
		here := func() *pathStep {
			switch within {
			case '{':
				return &pathStep{open[len(open)-1], key, -1}
			case '[':
				return &pathStep{open[len(open)-1], "", int(count)}
			}
			return nil
		}
		switch kind := token.Kind(); {
		case kind == '{' || kind == '[':
			open = append(open, here())
		case kind == '}' || kind == ']':
			open = open[:len(open)-1]
		case kind == '"' && within == '{' && count%2 == 0:
			key = token.String()
			if len(open) == 1 {
				argument = key
			}
			values = append(values, value{text: foldLookalikes(key), path: open[len(open)-1], argument: argument,
				isKey: true})
		case kind == '"', kind == '0' && len(values) < maxNumbers:
			values = append(values, value{text: foldLookalikes(token.String()), path: here(), argument: argument,
				isNumber: kind == '0'})
		}
	}
}

// follows reports whether v is a later item of the list that other is in.
func (v *value) follows(other *value) bool {
	return v != other && !v.isKey && !other.isKey && v.path != nil && other.path != nil &&
		v.path.index > 0 && v.path.parent == other.path.parent
}

// finding returns a Finding for the value. Its path stops short of a key that could itself be
// an injection, so that a refusal never repeats one.
func (v *value) finding(kind Kind, token, what string) *Finding {
	var steps []*pathStep
	for p := v.path; p != nil; p = p.parent {
		steps = append(steps, p)
	}
	var path strings.Builder
	for _, step := range slices.Backward(steps) {
		if path.Len() >= maxPathLen || strings.ContainsAny(step.key, operators+"`\"'\\") {
			path.WriteString("…")
			break
		}
		if step.index >= 0 {
			path.WriteString("[" + strconv.Itoa(step.index) + "]")
			continue
		}
		if path.Len() > 0 {
			path.WriteByte('.')
		}
		path.WriteString(argshape.Printable([]byte(step.key)))
	}
	return &Finding{
		Kind: kind, Name: v.argument, Argument: path.String(), InKey: v.isKey, Token: token, What: what,
		Value: v.text,
	}
}

// lookalikes are the letters that a change of case turns into ASCII.
var lookalikes = strings.NewReplacer("\u212a", "k", "\u0130", "i", "\u0131", "i", "\u017f", "s")

func foldLookalikes(text string) string {
	for _, lead := range []byte{0xe2, 0xc4, 0xc5} {
		if strings.IndexByte(text, lead) >= 0 {
			return lookalikes.Replace(text)
		}
	}
	return text
}
