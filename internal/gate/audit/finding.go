package audit

import (
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

// The verdicts of records that are not about a call's arguments.
const (
	DenyAccess    sink.Verdict = "deny_access"    // a host, port or path was refused
	ConfigError   sink.Verdict = "config_error"   // an edit of the config was not applied
	RestartNeeded sink.Verdict = "restart_needed" // a part of one applies only after a restart
	WideGrant     sink.Verdict = "wide_grant"     // a confined server has the home directory
	Unwatched     sink.Verdict = "unwatched"      // no hook reached a server
)

// excerptLength is the most bytes of a value that a note keeps.
const excerptLength = 120

// Denied records that a command or a confined server was refused a host, a port or a
// path. why is a sentence that names it, and always the rule that grants it, if any can.
func Denied(logger *zap.Logger, call Call, why string, always *approval.Grant) {
	r := Record{Verdict: DenyAccess, Outcome: Blocked, note: &Note{Why: why, Always: always}}
	write(logger, Call{Server: call.Server, Tool: call.Tool}, r)
}

// Notify records news about a running server's config, for "sinkguard activity".
func Notify(logger *zap.Logger, server string, verdict sink.Verdict, message string) {
	write(logger, Call{Server: server}, Record{Verdict: verdict, Outcome: Notice, note: &Note{Why: message}})
}

// noteOn returns the note on a guard's decision, or nil if that has no finding.
func noteOn(call Call, d sink.Decision) *Note {
	if d.Verdict == sink.Allow {
		return nil
	}
	name, value := valueAt(call.Arguments, d.Argument)
	note := &Note{Why: d.Detail, Always: GrantFor(call, d, name, false)}
	if !d.Allowed {
		text := string(value)
		if strings.HasPrefix(text, `"`) {
			text = jsonrpc.Text(value)
		}
		note.Excerpts = excerpt(text, d.Token)
	}
	return note
}

// GrantFor returns the narrowest rule that lifts a finding of the guard or the watch,
// or nil. name is the top-level argument, or "" to take it from d.Argument.
func GrantFor(call Call, d sink.Decision, name string, watched bool) *approval.Grant {
	if name == "" {
		name = d.Argument[:strings.IndexAny(d.Argument+".", ".[")]
	}
	var grant approval.Grant
	switch {
	case d.Always != nil:
		grant = *d.Always
	case name == "" || d.Verdict == sink.DenyUninspectable || d.Verdict == sink.DenyCommand ||
		d.Verdict == sink.AskCommand:
		return nil
	case watched:
		grant.UnwatchedArgs = []string{name}
	default:
		grant.FreeTextArgs = []string{name}
	}
	grant.Server, grant.Tool = call.Server, call.Tool
	return &grant
}

// valueAt follows a finding's path through arguments as far as it leads. It returns the
// name of the top-level argument, and the value that it came to.
func valueAt(arguments []byte, path string) (name string, value []byte) {
	value = arguments
	for path != "" {
		var step, key string
		var next []byte
		try := func(shown, childKey string, child []byte) {
			rest, ok := strings.CutPrefix(path, shown)
			if ok && len(shown) > len(step) && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				step, key, next = shown, childKey, child
			}
		}
		for key, child := range jsonrpc.Members(value) {
			try(argshape.Printable([]byte(key)), key, child)
		}
		elements, _ := jsonrpc.Elements(value)
		for i, child := range elements {
			try("["+strconv.Itoa(i)+"]", "", child)
		}
		if step == "" {
			break
		}
		if name == "" {
			name = key
		}
		path, value = strings.TrimPrefix(path[len(step):], "."), next
	}
	return name, value
}

func excerpt(text, token string) []Excerpt {
	if text == "" {
		return nil
	}
	return []Excerpt{{time.Now(), Shorten(text, token)}}
}

// Shorten returns the excerpt of text around the first token in it, or else its start.
func Shorten(text, token string) string {
	start := max(0, min(strings.Index(text, token)-excerptLength/3, len(text)-excerptLength))
	end := min(len(text), start+excerptLength)
	piece := strings.Clone(strings.ToValidUTF8(text[start:end], ""))
	if start > 0 {
		piece = "…" + piece
	}
	if end < len(text) {
		piece += "…"
	}
	return piece
}
