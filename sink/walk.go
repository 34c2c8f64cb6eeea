package sink

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

const (
	maxDepth   = 32      // lists and objects within one argument
	maxPathLen = 160     // bytes, before a path is cut short
	maxPooled  = 1 << 20 // bytes of input that an idle walker may hold on to
)

// A walker reads one call's arguments in a single pass. Walkers are pooled, so
// that a call without a finding allocates nothing.
type walker struct {
	layers  stack // those that cover the tool
	input   []byte
	reader  bytes.Buffer // the decoder reads a bytes.Buffer in place
	dec     jsontext.Decoder
	scratch []byte
	tags    []string // scratch too

	// Most calls have neither, which spares each argument some work.
	hasEscapes, hasOptionRule bool
	isResource                bool // the strings are URIs

	path  [1 + maxDepth]step
	depth int // steps of path in use

	rule  *argRule // for the current argument; nil when nothing more is asked of it
	layer int      // where rule comes from

	optionLayer   int // the layer that refuses an option in the current argument, or none
	optionContext quoting.Context

	found Decision
	asks  []commandAsk // the command arguments that need approval
}

// A step leads into an object by its key, still quoted, or else into a list.
type step struct {
	key   []byte
	index int
}

var (
	walkers = sync.Pool{New: func() any { return new(walker) }}

	// The walker checks the encoding itself, so that half a surrogate pair in
	// text that no rule reads does not cost the call.
	lenientText = jsontext.AllowInvalidUTF8(true)
)

func (s stack) check(tool string, arguments []byte) Decision {
	w := walkers.Get().(*walker)
	if len(arguments) <= maxPooled {
		defer walkers.Put(w)
	}
	w.layers = s.appendCovering(w.layers[:0], tool)
	w.found, w.depth, w.asks = Decision{Allowed: true, Verdict: Allow}, 0, nil
	w.input, w.isResource = arguments, tool == rules.ResourceTool
	w.hasEscapes = bytes.IndexByte(arguments, '\\') >= 0
	w.hasOptionRule = slices.ContainsFunc(w.layers, func(l *layer) bool { return len(l.NoOptionArgs) > 0 })
	w.reader = *bytes.NewBuffer(arguments)
	w.dec.Reset(&w.reader, lenientText)
	if err := w.arguments(); err != nil {
		return w.uninspectable(err)
	}
	if w.found.Verdict == AskCommand && !w.found.Allowed {
		w.found.Question = question(w.asks, w.found.Always)
	}
	return w.found
}

// A readError is a reason why arguments cannot be read with certainty.
type readError struct{ problem, hint string }

func (f *readError) Error() string { return f.problem }

var (
	errNotObject = &readError{"they are not a JSON object",
		"Send the arguments as one JSON object of names and values."}
	errMalformed = &readError{"they are not valid JSON", errNotObject.hint}
	errTrailing  = &readError{"more data follows the JSON value", errNotObject.hint}
	errDuplicate = &readError{"an object has the same key twice", "Send each key once."}
	errEncoding  = &readError{"they are not valid UTF-8", "Send the arguments in UTF-8."}
	errSurrogate = &readError{"a string holds half of a surrogate pair", "Send whole Unicode characters."}
	errTooDeep   = &readError{
		fmt.Sprintf("nesting goes deeper than %d levels", maxDepth),
		fmt.Sprintf("Flatten the value to at most %d levels of lists and objects.", maxDepth),
	}
)

func (w *walker) uninspectable(err error) Decision {
	cause := errMalformed
	if !errors.As(err, &cause) && errors.Is(err, jsontext.ErrDuplicateName) {
		cause = errDuplicate
	}
	d := Decision{
		Allowed: !w.layers.uses(Deny), // what was not read could have broken any rule, so the strictest mode holds
		Verdict: DenyUninspectable, Detail: "the arguments cannot be screened: " + cause.problem,
		FixHints: []string{cause.hint},
	}
	if w.depth > 0 {
		if name, _ := w.unquote(w.path[0].key); len(name) > 0 && w.layers.token(name, none) == "" {
			d.Argument = argshape.Printable(name)
			d.Detail += fmt.Sprintf(" (at argument %q)", d.Argument)
		}
	}
	return d
}

func (w *walker) arguments() error {
	if !utf8.Valid(w.input) {
		return errEncoding
	}
	first, err := w.dec.ReadToken()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case first.Kind() == '{':
		for w.dec.PeekKind() == '"' {
			if err := w.argument(); err != nil {
				return err
			}
		}
		if _, err := w.dec.ReadToken(); err != nil {
			return err
		}
	case first.Kind() != 'n':
		return errNotObject
	}
	if len(bytes.TrimLeft(w.input[w.dec.InputOffset():], " \t\r\n")) > 0 {
		return errTrailing
	}
	return nil
}

// argument reads one top-level name and its value.
func (w *walker) argument() error {
	key, err := w.quoted()
	if err != nil {
		return err
	}
	name, exact := w.unquote(key)
	if !exact {
		return errSurrogate
	}
	w.rule, w.layer = w.layers.rule(name)
	w.optionLayer, w.optionContext = none, ""
	if w.hasOptionRule {
		w.optionLayer = w.layers.optionLayer(name)
	}
	if w.rule != nil {
		w.optionContext = w.rule.values
	}
	if w.found.Verdict != Allow && !w.isMoreSevere(w.layer, DenyCommand) {
		w.rule = nil // nothing in this argument could matter more
	}
	switch {
	case w.rule == nil:
	case w.rule.command:
		return w.commandArgument(key)
	case w.rule.unnamed:
		if token := w.layers.token(name, w.layer); token != "" {
			w.report(w.shellFinding(token, true))
		}
	case w.rule == w.layers[w.layer].others && w.rule.keys == quoting.FlagValue:
		w.screenQuoted(quoting.Unquoted, name, true) // the name is the key in --key=V
	case w.rule == w.layers[w.layer].others:
		w.screenQuoted(w.rule.keys, name, true)
	}
	return w.child(step{key: key})
}

// child reads the value that s leads to. After an error the path stays there.
func (w *walker) child(s step) error {
	w.path[w.depth] = s
	w.depth++
	kind := w.dec.PeekKind()
	if kind != '"' && w.rule != nil {
		w.screenNonString(kind)
	}
	var err error
	switch kind {
	case '"':
		_, err = w.text(false)
	case '{', '[':
		err = w.container(kind)
	default:
		_, err = w.dec.ReadValue()
	}
	if err == nil {
		w.depth--
	}
	return err
}

func (w *walker) container(kind jsontext.Kind) error {
	if w.depth > maxDepth {
		return errTooDeep
	}
	if _, err := w.dec.ReadToken(); err != nil {
		return err
	}
	for i := 0; w.dec.PeekKind() != '}' && w.dec.PeekKind() != ']'; i++ {
		s := step{index: i}
		if kind == '{' {
			var err error
			if s.key, err = w.text(true); err != nil {
				return err
			}
		}
		if err := w.child(s); err != nil {
			return err
		}
	}
	_, err := w.dec.ReadToken()
	return err
}

// quoted reads a string and returns it as it stands in the input.
func (w *walker) quoted() ([]byte, error) {
	value, err := w.dec.ReadValue()
	end := int(w.dec.InputOffset())
	return w.input[end-len(value) : end], err
}

// unquote returns the text of a string, which is valid until the next call.
func (w *walker) unquote(quoted []byte) (text []byte, exact bool) {
	if w.hasEscapes {
		return argshape.Unquote(quoted, &w.scratch)
	}
	return quoted[1 : len(quoted)-1], true
}

// text reads a string and screens it if the current argument has a rule.
func (w *walker) text(isKey bool) ([]byte, error) {
	quoted, err := w.quoted()
	if err != nil || w.rule == nil && w.optionLayer == none {
		return quoted, err
	}
	text, exact := w.unquote(quoted)
	if !exact {
		return nil, errSurrogate
	}
	if w.optionLayer != none {
		w.screenOption(text, isKey)
	}
	if w.rule != nil && w.isResource && !isKey {
		w.screenURI(text)
	} else if w.rule != nil {
		w.screen(text, isKey)
	}
	return quoted, nil
}

// where spells out the path. The keys on it have passed screening.
func (w *walker) where() string {
	var b strings.Builder
	for i, s := range w.path[:w.depth] {
		switch {
		case b.Len() >= maxPathLen:
			return b.String() + "…"
		case s.key == nil:
			b.WriteString("[" + strconv.Itoa(s.index) + "]")
		case i > 0:
			b.WriteString("." + printableKey(s.key))
		default:
			b.WriteString(printableKey(s.key))
		}
	}
	return b.String()
}

func printableKey(quoted []byte) string {
	var scratch []byte // the walker's may hold text that is still being screened
	key, _ := argshape.Unquote(quoted, &scratch)
	return argshape.Printable(key)
}
