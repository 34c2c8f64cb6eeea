package ask

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/approval"
)

// Key returns a digest of all that an answer to q is bound to.
func Key(request mcp.CallToolRequest, q approval.Question) string {
	var arguments []byte
	if q.Tool != "" {
		arguments = canonicalArguments(request)
	}
	// %q keeps the fields apart, and bytes that are not UTF-8 distinct.
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %q %q %q %q %q %q ", q.Command, q.Dir, q.Workspace, q.Server, q.Tool, q.Parts,
		q.Extras)
	grant, _ := json.Marshal(q.Always) // plain data
	hash.Write(append(grant, arguments...))
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// canonicalArguments returns a request's arguments in a form that does not
// depend on spacing or the order of keys. Numbers keep their spelling.
func canonicalArguments(request mcp.CallToolRequest) []byte {
	arguments := request.GetRawArguments()
	text, err := json.Marshal(arguments)
	if err != nil {
		return fmt.Appendf(nil, "%#v", arguments)
	}
	value := jsontext.Value(text)
	_ = value.Format(jsontext.ReorderRawObjects(true)) // on failure it stays as it was sent
	return value
}
