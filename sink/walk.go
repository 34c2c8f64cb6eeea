package sink

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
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

	name  []byte // of the current argument, still quoted; nil between arguments
	inKey bool   // the text being screened is a key, or the argument's name

	rule  *argRule // for the current argument; nil when nothing more is asked of it
	layer int      // where rule comes from

	optionLayer   int // the layer that refuses an option in the current argument, or none
	optionContext quoting.Context

	found Decision
	asks  []commandAsk // the command arguments that need approval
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
	w.found, w.name, w.asks = Decision{Allowed: true, Verdict: Allow}, nil, nil
	w.input, w.isResource = arguments, tool == rules.ResourceTool
	w.hasEscapes = bytes.IndexByte(arguments, '\\') >= 0
	w.hasOptionRule = slices.ContainsFunc(w.layers, func(l *layer) bool { return len(l.NoOptionArgs) > 0 })
	w.reader = *bytes.NewBuffer(arguments)
	w.dec.Reset(&w.reader, lenientText)
	if err := w.arguments(); err != nil {
		return w.uninspectable(err)
	}
	if w.found.Verdict == AskCommand && !w.found.Allowed {
		w.found.Question = question(w.asks)
		w.found.Always = w.found.Question.Always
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
	if w.name != nil {
		if name, _ := w.unquote(w.name); len(name) > 0 && w.layers.token(name, none) == "" {
			d.Argument = argshape.Printable(name)
			d.Detail += fmt.Sprintf(" (at argument %q)", d.Argument)
		}
	}
	return d
}

// arguments reads the whole input.
func (w *walker) arguments() error {
	if !utf8.Valid(w.input) {
		return errEncoding
	}
	first, err := w.dec.ReadToken()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err == nil && first.Kind() != '{' && first.Kind() != 'n' {
		return errNotObject
	}
	for err == nil && w.dec.StackDepth() > 0 {
		if w.name = nil; w.dec.PeekKind() == '"' {
			err = w.argument()
		} else {
			_, err = w.dec.ReadToken()
		}
	}
	if err == nil && len(bytes.TrimLeft(w.input[w.dec.InputOffset():], " \t\r\n")) > 0 {
		return errTrailing
	}
	return err
}

// argument reads one top-level name and its value.
func (w *walker) argument() error {
	quoted, err := w.dec.ReadValue()
	if err != nil {
		return err
	}
	name, exact := w.unquote(quoted)
	if !exact {
		return errSurrogate
	}
	end := int(w.dec.InputOffset())
	w.name, w.inKey = w.input[end-len(quoted):end], true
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
		return w.commandArgument()
	case w.rule.unnamed:
		if token := w.layers.token(name, w.layer); token != "" {
			w.report(w.shellFinding(token))
		}
	case w.rule == w.layers[w.layer].others && w.rule.keys == quoting.FlagValue:
		w.screenQuoted(quoting.Unquoted, name) // the name is the key in --key=V
	case w.rule == w.layers[w.layer].others:
		w.screenQuoted(w.rule.keys, name)
	}
	return w.value()
}

// value reads the value of the current argument, a token at a time.
func (w *walker) value() error {
	for {
		if err := w.token(); err != nil || w.dec.StackDepth() == 1 {
			return err
		} else if w.dec.StackDepth() > 1+maxDepth {
			return errTooDeep
		}
	}
}

// token reads one token, and screens it if the current argument has a rule.
func (w *walker) token() error {
	if kind := w.dec.PeekKind(); kind != '"' {
		_, err := w.dec.ReadToken()
		if w.inKey = false; err == nil && w.rule != nil {
			w.screenNonString(kind)
		}
		return err
	}
	quoted, err := w.dec.ReadValue()
	if err != nil || w.rule == nil && w.optionLayer == none {
		return err
	}
	text, exact := w.unquote(quoted)
	if !exact {
		return errSurrogate
	}
	w.inKey = w.readKey()
	if w.screenString(text); w.hasEscapes && w.dec.StackDepth() == 1 {
		for inner := range argshape.Embedded(text) {
			w.screenString(inner)
		}
	}
	return nil
}

// screenString applies the current argument's rules to one of its strings or keys.
func (w *walker) screenString(text []byte) {
	if w.optionLayer != none {
		w.screenOption(text)
	}
	if w.rule != nil && w.isResource && !w.inKey {
		w.screenURI(text)
	} else if w.rule != nil {
		w.screen(text)
	}
}

// readKey reports whether the last token was a key.
func (w *walker) readKey() bool {
	kind, tokens := w.dec.StackIndex(w.dec.StackDepth())
	return kind == '{' && tokens%2 == 1
}

// unquote returns the text of a string, which is valid until the next call.
func (w *walker) unquote(quoted []byte) (text []byte, exact bool) {
	if w.hasEscapes {
		return argshape.Unquote(quoted, &w.scratch)
	}
	return quoted[1 : len(quoted)-1], true
}

// where returns the path to the last token, or for a key to its object. The keys on it have passed screening.
func (w *walker) where() (path string) {
	steps := slices.Collect(w.dec.StackPointer().Tokens())
	if w.readKey() {
		steps = steps[:len(steps)-1]
	}
	for i, step := range steps {
		switch kind, _ := w.dec.StackIndex(i + 1); {
		case len(path) >= maxPathLen:
			return path + "…"
		case kind == '[':
			path += "[" + step + "]"
		case i > 0:
			path += "." + argshape.Printable([]byte(step))
		default:
			path = argshape.Printable([]byte(step))
		}
	}
	return path
}

// printableName returns the name of the current argument, for a message.
func (w *walker) printableName() string {
	name, _ := jsontext.AppendUnquote(nil, w.name) // it has been read once
	return argshape.Printable(name)
}
