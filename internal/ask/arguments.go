package ask

import (
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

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
