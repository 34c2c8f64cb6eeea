package injection

import (
	"bytes"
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
)

// A Call holds the text of one tool call's arguments: the strings and numbers at any
// depth, the keys, and the names of the arguments.
type Call struct {
	size     int
	values   func() []value
	unlikely bool
}

// A value is one string or number of a call.
type value struct {
	text     string
	path     *pathStep // for a key, that of its object
	argument string    // the top-level argument that it belongs to
	isKey    bool
	isNumber bool
	exempt   bool
}

// A pathStep is a step into an object or a list. The arguments object is nil.
type pathStep struct {
	parent *pathStep
	key    string
	index  int // -1 in an object
}

// NewCall keeps a copy of arguments, a JSON object, and reads it when it is
// first compared, since most calls never meet a shell. Only then does it call
// exempt, which may be nil, to learn which top-level arguments are meant to be
// commands. Of malformed JSON, the text before the fault counts.
func NewCall(arguments []byte, exempt func(name string) bool) *Call {
	arguments = bytes.Clone(arguments)
	return &Call{size: len(arguments), values: sync.OnceValue(func() []value { return readValues(arguments, exempt) })}
}

// AsUnlikely returns the call as one that the script was probably not written
// for. Neither boilerplate nor a script that is one line of its text then counts against it.
func (c *Call) AsUnlikely() *Call { return &Call{size: c.size, values: c.values, unlikely: true} }

// Size returns the length of the arguments in bytes.
func (c *Call) Size() int { return c.size }

func readValues(arguments []byte, exempt func(string) bool) []value {
	dec := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true))
	var (
		values   []value
		open     []*pathStep // the lists and objects being read
		key      string
		argument string
		isExempt bool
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
				argument, isExempt = key, exempt != nil && exempt(key)
			}
			values = append(values, value{text: foldLookalikes(key), path: open[len(open)-1], argument: argument,
				isKey: true, exempt: isExempt && len(open) > 1})
		case kind == '"', kind == '0' && len(values) < maxNumbers:
			values = append(values, value{text: foldLookalikes(token.String()), path: here(), argument: argument,
				isNumber: kind == '0', exempt: isExempt})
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
func (v *value) finding(token, what string) *Finding {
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
	return &Finding{Argument: path.String(), InKey: v.isKey, Token: token, What: what}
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
