package gate

import (
	"encoding"
	"encoding/json"
	"errors"
	"reflect"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/sink"
)

// judge checks every form of the arguments that a handler could read. A request
// from the wire has RawArguments and Arguments, and an earlier middleware may
// have changed either; one built in Go has only Arguments.
func judge(params mcp.CallToolParams, guard *sink.Guard) finding {
	if len(params.RawArguments) == 0 {
		return judgeValue(params.Name, params.Arguments, guard)
	}
	raw := finding{guard.Check(params.Name, params.RawArguments), params.Name, params.RawArguments}
	if !raw.Allowed && raw.Question == nil || decodesTo(params.RawArguments, params.Arguments) {
		return raw
	}
	value := judgeValue(params.Name, params.Arguments, guard)
	switch {
	case raw.Question != nil && value.Question != nil && raw.Question.Command != value.Question.Command:
		// A person would approve one command, and the handler might run the other.
		raw.Decision = sink.Decision{
			Verdict:  sink.DenyUninspectable,
			Detail:   "Arguments and RawArguments hold different commands that need approval",
			FixHints: []string{"Ask the server's author to have its middleware change both, or clear RawArguments."},
		}
	case !value.Allowed || raw.Verdict == sink.Allow && value.Verdict != sink.Allow:
		return value
	}
	return raw
}

func decodesTo(raw []byte, value any) bool {
	var decoded any
	return json.Unmarshal(raw, &decoded) == nil && reflect.DeepEqual(decoded, value)
}

func judgeValue(tool string, value any, guard *sink.Guard) finding {
	arguments, err := encode(value)
	if err == nil {
		return finding{guard.Check(tool, arguments), tool, arguments}
	}
	// The guard still decides, so that the mode and the callback apply. The
	// encoder's error is left out because it can quote a value.
	decision := guard.Check(tool, []byte("unencodable"))
	decision.Detail = "the arguments cannot be written as JSON, so they cannot be screened"
	decision.FixHints = []string{"Pass an object of plain data, with no cycles, functions or channels."}
	return finding{decision, tool, nil}
}

// encodeOptions follow encoding/json, but for byte slices.
var encodeOptions = jsonv2.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv2.WithMarshalers(jsonv2.MarshalToFunc(bytesAsText)),
)

// bytesAsText writes a byte slice as the text it holds, since base64 would hide
// from the guard what a handler can read. It declines every other value.
func bytesAsText(enc *jsontext.Encoder, pointer any) error {
	switch pointer.(type) {
	case json.Marshaler, encoding.TextMarshaler:
		return errors.ErrUnsupported
	}
	value := reflect.ValueOf(pointer).Elem()
	if value.Kind() != reflect.Slice || value.Type().Elem().Kind() != reflect.Uint8 {
		return errors.ErrUnsupported
	}
	return enc.WriteToken(jsontext.String(string(value.Bytes())))
}

func encode(value any) ([]byte, error) {
	switch value := value.(type) {
	case json.RawMessage:
		return value, nil
	case []byte:
		return value, nil
	}
	return jsonv2.Marshal(value, encodeOptions)
}
