package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// A tool is one entry of a server's tools/list result.
type tool struct {
	name      string
	arguments []string
	open      bool // it may take arguments that it does not declare
}

func readTools(definitions [][]byte) (tools []tool) {
	for _, definition := range definitions {
		root := jsonrpc.Get(definition, "inputSchema")
		r := schemaReader{root: root, budget: maxSubschemas}
		r.read(root)
		if name := jsonrpc.Text(jsonrpc.Get(definition, "name")); name != "" {
			tools = append(tools, tool{name, r.names, r.open || !r.declares})
		}
	}
	return tools
}

// maxSubschemas ends the reading of a schema that refers to itself.
const maxSubschemas = 256

// A schemaReader collects the names that a JSON Schema gives to the members of
// its top-level object, in whichever branch.
type schemaReader struct {
	root   []byte
	budget int

	names          []string
	declares, open bool
}

func (r *schemaReader) read(schema []byte) {
	if schema == nil {
		return
	}
	if r.budget--; r.budget < 0 {
		r.open = true
		return
	}
	keywords := members(schema)
	if properties := keywords["properties"]; jsonrpc.IsObject(properties) {
		r.declares, r.names = true, append(r.names, slices.Sorted(maps.Keys(members(properties)))...)
	}
	required, _ := jsonrpc.Elements(keywords["required"])
	for _, name := range required {
		r.names = append(r.names, jsonrpc.Text(name))
	}
	// Without these keywords a schema is open too, but its author seldom means that.
	for _, keyword := range []string{"additionalProperties", "unevaluatedProperties", "patternProperties",
		"dependentSchemas", "$dynamicRef"} {
		if value := keywords[keyword]; string(value) == "false" {
			r.declares = true
		} else if value != nil {
			r.open = true
		}
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := jsonrpc.Elements(keywords[keyword])
		for _, branch := range branches {
			r.read(branch)
		}
	}
	r.read(keywords["then"])
	r.read(keywords["else"])
	if ref := keywords["$ref"]; ref != nil {
		pointer, local := strings.CutPrefix(jsonrpc.Text(ref), "#/")
		if target := jsonrpc.Get(r.root, slices.Collect(jsontext.Pointer("/"+pointer).Tokens())...); local &&
			target != nil {
			r.read(target)
		} else {
			r.open = true
		}
	}
}

// members returns the members of a JSON object, or nil for any other value.
func members(object []byte) (m map[string]jsontext.Value) {
	_ = json.Unmarshal(object, &m, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return m
}
