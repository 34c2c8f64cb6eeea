package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

var update = flag.Bool("update", false, "write docs/config.schema.json anew")

const (
	docsDir    = "../../../../docs"
	schemaFile = docsDir + "/config.schema.json"
)

// A schema is a JSON Schema, which is free-form.
type schema map[string]any

func stringSchema(pattern string) schema { return schema{"type": "string", "pattern": pattern} }

func oneOf[T any](values ...T) schema { return schema{"enum": values} }

// Types and keys that take less than their Go type says.
var (
	schemaOfType = map[reflect.Type]schema{
		reflect.TypeFor[sink.Mode]():      oneOf(sink.Deny, sink.Warn),
		reflect.TypeFor[sink.Shell]():     oneOf(quoting.Shells()...),
		reflect.TypeFor[sink.Quoting]():   oneOf(quoting.Contexts()...),
		reflect.TypeFor[policy.Verdict](): oneOf(policy.Allow, policy.Ask, policy.Deny),
		reflect.TypeFor[duration]():       stringSchema(`^([0-9.]+ ?(ns|us|µs|ms|s|m|h|d) ?)+$`),
		reflect.TypeFor[size](): {
			"anyOf": []schema{{"type": "integer", "minimum": 1}, stringSchema(`^[0-9.]+ ?([KMGTkmgt][Ii]?)?[Bb]?$`)},
		},
	}
	schemaOfKey = map[string]schema{
		"version":    oneOf(currentVersion),
		"profile":    oneOf("workspace", "readonly", "pipeline", "none"),
		"sandbox":    oneOf("auto", "required", "landlock", "off"),
		"watch_with": oneOf("auto", "kernel", "runtime"),
		"presets":    {"type": "array", "items": oneOf(preset.Names()...)},
	}
	// shared types stand once, under $defs.
	shared = map[reflect.Type]string{
		reflect.TypeFor[sink.Config](): "guard", reflect.TypeFor[sink.Rules](): "rules",
		reflect.TypeFor[sink.Commands](): "commands", reflect.TypeFor[Proxy](): "proxy",
		reflect.TypeFor[policy.Rule](): "rule", reflect.TypeFor[size](): "size",
	}
)

// describe returns the schema of a type, read as the decoder reads it.
func describe(t reflect.Type, defs schema) schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, isShared := shared[t]
	if !isShared {
		return describeInPlace(t, defs)
	}
	described := describeInPlace(t, defs)
	if name == "commands" {
		described["properties"].(schema)["profile"] = oneOf(sink.OpenProfile)
	}
	defs[name] = described
	return schema{"$ref": "#/$defs/" + name}
}

func describeInPlace(t reflect.Type, defs schema) schema {
	if s, ok := schemaOfType[t]; ok {
		return s
	}
	switch t.Kind() {
	case reflect.Struct:
		properties := schema{}
		for _, key := range keysOf(t) {
			if s, ok := schemaOfKey[key]; ok {
				properties[key] = s
			} else {
				properties[key] = describe(typeOfKey(t, key), defs)
			}
		}
		kinds := []string{"object", "null"}
		if t == reflect.TypeFor[policy.Rule]() {
			kinds = []string{"string", "object"}
		}
		return schema{"type": kinds, "properties": properties, "additionalProperties": false}
	case reflect.Map:
		return schema{"type": []string{"object", "null"}, "additionalProperties": describe(t.Elem(), defs)}
	case reflect.Slice:
		return schema{"type": []string{"array", "null"}, "items": describe(t.Elem(), defs)}
	case reflect.Bool:
		return schema{"type": "boolean"}
	case reflect.Int:
		return schema{"type": "integer"}
	default:
		return schema{"type": "string"}
	}
}

func TestSchemaMatchesTheKeys(t *testing.T) {
	defs := schema{}
	root := describe(reflect.TypeFor[File](), defs)
	root["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	root["title"], root["$defs"] = "sinkguard configuration", defs
	want, err := json.MarshalIndent(root, "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(schemaFile, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(schemaFile); !bytes.Equal(got, want) {
		t.Error("the schema is out of date; run: go test ./cmd/sinkguard/internal/config -run Schema -update")
	}
}

// judge returns what the schema and what sinkguard say of a config.
func judge(t *testing.T, source string) (bySchema, byLoader error) {
	t.Helper()
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	var document any
	if err := yaml.Load([]byte(source), &document); err != nil {
		t.Fatal(err)
	}
	asJSON, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err == nil {
		err = os.WriteFile(path, []byte(source), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	file, byLoader := Load(path)
	if byLoader == nil {
		_, byLoader = shellexec.Explainer(file.ShellConfig())
		byLoader = cmp.Or(byLoader, file.Err())
	}
	return compiled.Validate(value), byLoader
}

func TestSchemaAndLoaderAgree(t *testing.T) {
	for source, valid := range map[string]bool{
		"shell: {deny: [rm, {rule: git push, message: No.}], timeout: 1m30s, max_output: 4096, oversize: 1.5MiB}": true,
		"shell: {sandbox: 'off', profile: pipeline, journal: {enabled: false, max_age: 7d}}":                      true,
		"servers: {a: {guard: {presets: [atxp], tools: {b: {quoted_args: {c: words}}}}, proxy: }}":                true,
		"version: 2": false, "gard: {}": false, "guard: {mode: block}": false, "guard: {shell_args: repo}": false,
		"guard: {quoted_args: {a: triple}}": false, "guard: {presets: [nope]}": false,
		"guard: {tools: {a: {presets: [atxp]}}}": false, "shell: {profile: strict}": false,
		"shell: {sandbox: docker}": false, "shell: {timeout: 30}": false,
		"shell: {max_output: lots}": false, "shell: {deny: [{pattern: rm}]}": false, "servers: {a: {shell: {}}}": false,
	} {
		if bySchema, byLoader := judge(t, source); (bySchema == nil) != valid || (byLoader == nil) != valid {
			t.Errorf("%s\nschema: %v\nloader: %v", source, bySchema, byLoader)
		}
	}
}

func TestEveryExampleInTheDocsLoads(t *testing.T) {
	pages, _ := filepath.Glob(docsDir + "/*.md")
	examples := 0
	for _, page := range append(pages, "../../../../README.md") {
		markdown, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(markdown, -1) {
			examples++
			if bySchema, byLoader := judge(t, string(block[1])); bySchema != nil || byLoader != nil {
				t.Errorf("%s:\n%s\nschema: %v\nloader: %v", page, block[1], bySchema, byLoader)
			}
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile(docsDir + "/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range sectionsOf(reflect.TypeFor[File](), "") {
		for _, key := range keysOf(s.typ) {
			if !strings.Contains(string(page), "`"+key+"`") && !strings.Contains(string(page), "`"+key+".") {
				t.Errorf("configuration.md does not name %s", join(s.path, key))
			}
		}
	}
}
