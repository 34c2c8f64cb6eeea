package rules

import (
	"bytes"
	"encoding/hex"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Requests other than tool calls also carry text for a server to act on. Rules and the
// audit log treat each kind as a call to a tool of one of these names.
const (
	ResourceTool   = "resources/read" // with the argument uri; also for subscriptions
	PromptTool     = "prompts/get"
	CompletionTool = "completion/complete"
)

// IsRequestTool reports whether name is one of those three.
func IsRequestTool(name string) bool {
	return name == ResourceTool || name == PromptTool || name == CompletionTool
}

var percentEscape = text.LazyRegexp(`%[[:xdigit:]]{2}`)

// PercentDecode returns uri with its escapes decoded. Unlike net/url it leaves a
// malformed escape in place, as lenient servers do, and decodes the others.
func PercentDecode(uri []byte) []byte {
	if bytes.IndexByte(uri, '%') < 0 {
		return uri
	}
	return percentEscape().ReplaceAllFunc(uri, func(escape []byte) []byte {
		decoded, _ := hex.AppendDecode(nil, escape[1:])
		return decoded
	})
}
