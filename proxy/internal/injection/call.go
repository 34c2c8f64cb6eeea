package injection

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	maxPathLen = 160  // bytes, before a path is cut short
	maxNumbers = 1024 // after which numbers are left out as bulk data

	// Linux takes no longer argument for a program, so no script holds a longer value whole.
	maxWholeArgument = 128 << 10
)

// A Call is one call's part in a comparison.
type Call struct {
	Arguments *Arguments
	// Trust says what a top-level argument is meant to hold.
	Trust func(argument string) Trust
	// Quoted says whether the server has been seen to put an argument in quotes, and never bare.
	Quoted func(argument string) bool
	// Answered is set once the server has answered. Its text then counts as an option
	// or a package source only if it is just that, and no other call accounts for it.
	Answered bool
	// Old is set once the server is surely done with the call. No placement is then sought for an
	// argument that is too long to stand whole in a script.
	Old bool
	// Unlikely is set if the script was probably not written for this call. Neither
	// boilerplate nor a script that is one line of its text then counts against it.
	Unlikely bool
	// CanAsk is set if a person can still be asked about the call, so that a finding may be [sink.AskCommand].
	CanAsk bool
	// Operands names the arguments that have been a program's operand. A script that is just
	// such a word is that program's doing, as when "npm run jest" runs "jest".
	Operands []string

	index    int
	skipLong bool // leaves out the arguments that are too long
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
	size int
	list func() []*argument
}

type argument struct {
	name   string
	size   int
	values []*value // the first is its name
	// decoded is set if the values are the [argshape.Embedded] strings of the argument before it.
	decoded bool

	indexed sync.Once
	index   index // only of one that is too long
}

// A value is one string, number or key of a call, or else a list or an object on the way to one.
type value struct {
	text                              string
	argument                          string // the top-level one that it belongs to
	parent                            *value // the list that it is in, the key that it is under, or a key's object
	previous                          *value // the item before it in a list
	index                             int    // in a list
	inList, isKey, isNumber, hasLines bool
}

// NewArguments keeps a copy of a JSON object, and reads it when it is first compared,
// since most calls never start a program. Of malformed JSON, the text before the fault counts.
func NewArguments(object []byte) *Arguments {
	object = bytes.Clone(object)
	return &Arguments{size: len(object), list: sync.OnceValue(func() []*argument { return readArguments(object) })}
}

func readArguments(object []byte) (list []*argument) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true))
	a, numbers := new(argument), 0
	open, last := []*value{nil}, (*value)(nil) // the lists and objects being read, and the latest value in the last
	for {
		within, count := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return list
		}
		kind := token.Kind()
		if kind == '}' || kind == ']' {
			open, last = open[:len(open)-1], open[len(open)-1]
			continue
		}
		v := &value{parent: open[len(open)-1], isKey: within == '{' && count%2 == 0, isNumber: kind == '0'}
		if within == '[' {
			v.inList, v.index, v.previous = true, int(count), last
		} else if !v.isKey {
			v.parent = last
		}
		if v.isNumber {
			numbers++
		}
		if last = v; kind == '{' || kind == '[' {
			open, last = append(open, v), nil
		} else if kind == '"' || v.isNumber && numbers <= maxNumbers {
			if v.isName() || len(list) == 0 {
				a = &argument{name: token.String()}
				list = append(list, a)
			}
			text := token.String()
			if a.add(v, text); !v.isKey && dec.StackDepth() == 1 {
				list = appendDecoded(list, v, text)
			}
		}
	}
}

func (a *argument) add(v *value, text string) {
	v.text, v.argument = foldLookalikes(text), a.name
	v.hasLines = strings.Contains(v.text, "\n")
	a.values, a.size = append(a.values, v), a.size+len(v.text)+1
}

// appendDecoded adds an argument for the strings that are embedded in text, the value v of the last.
func appendDecoded(list []*argument, v *value, text string) []*argument {
	last := list[len(list)-1]
	a := &argument{name: last.name, values: last.values[:1:1], decoded: true}
	for inner := range argshape.Embedded([]byte(text)) {
		a.add(&value{parent: v.parent}, string(inner))
	}
	if len(a.values) == 1 {
		return list
	}
	return append(list, a)
}

// arguments yields those that count. Once a call is answered, JSON in it is a file that was saved,
// such as a package.json, whose scripts may well run.
func (c Call) arguments(yield func(*argument) bool) {
	for _, a := range c.Arguments.list() {
		if (!a.decoded || !c.Answered) && !yield(a) {
			return
		}
	}
}

// values yields the call's values in which the trust is from least to most. An argument's name has none.
func (c Call) values(least, most Trust) iter.Seq[*value] {
	return func(yield func(*value) bool) {
		for a := range c.arguments {
			trust := c.Trust(a.name)
			covered := least <= trust && trust <= most && (!c.skipLong || a.size <= maxWholeArgument)
			if least == Data && !yield(a.values[0]) {
				return
			}
			for i := 1; covered && i < len(a.values); i++ {
				if !yield(a.values[i]) {
					return
				}
			}
		}
	}
}

// isName reports whether v is the name of a top-level argument.
func (v *value) isName() bool { return v.isKey && v.parent.parent == nil && !v.parent.inList }

// path leads to the value. It stops short of a key that could itself be an injection, so that a
// refusal never repeats one.
func (v *value) path() string {
	if v == nil {
		return ""
	}
	switch path := v.parent.path(); {
	case !v.isKey && !v.inList, strings.HasSuffix(path, "…"):
		return path
	case len(path) >= maxPathLen, v.isKey && strings.ContainsAny(v.text, operators+`"'\`):
		return path + "…"
	case v.inList:
		return path + "[" + strconv.Itoa(v.index) + "]"
	case path == "":
		return argshape.Printable([]byte(v.argument))
	default:
		return path + "." + argshape.Printable([]byte(v.text))
	}
}

func (v *value) finding(c Call, verdict sink.Verdict, token, what string) *Finding {
	at := v
	if v.isKey {
		at = v.parent
	}
	return &Finding{verdict, c.index, v.argument, at.path(), v.isKey, token, what, v.text}
}
