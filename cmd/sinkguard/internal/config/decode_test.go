package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// sample has each kind of field that the decoder knows.
type sample struct {
	Name  string              `yaml:"name"`
	On    *bool               `yaml:"on"`
	Count int                 `yaml:"count"`
	Addr  netip.Addr          `yaml:"addr"`
	Words []string            `yaml:"words"`
	Rules []policy.Rule       `yaml:"rules"`
	Sets  map[string][]string `yaml:"sets"`
	Inner struct {
		Deny []string `yaml:"deny"`
	} `yaml:"inner"`
	Hidden string `yaml:"-"`
}

func decodeSample(src string) (sample, *Error) {
	var s sample
	x, err := decode(src, &s)
	return s, cmp.Or(x.faults[""], err)
}

func TestDecode(t *testing.T) {
	for src, want := range map[string]sample{
		"":                                {},
		"# nothing\n":                     {},
		"---\n# nothing\n...\n":           {},
		"name:\nwords: ~\ninner: null\n":  {},
		"%YAML 1.2\n---\nname: a\n---\n":  {Name: "a"},
		"# top\n---\nname: a\n":           {Name: "a"},
		"on: no\ncount: 3":                {On: new(false), Count: 3},
		"name: !!str 1.10":                {Name: "1.10"},
		"name:\ta\t# tabs between tokens": {Name: "a"},
		"name: |\n  a\n  \tb\n  - c\n":    {Name: "a\n\tb\n- c\n"},
		"name: a\n\t\n\t# note\ncount: 1": {Name: "a", Count: 1},
		"addr: 127.0.0.1":                 {Addr: netip.MustParseAddr("127.0.0.1")},
		"words: [\n  a, # one\n  # two\n\n  b # three\n\n]": {Words: []string{"a", "b"}},
		"words: [\n  a,\n\n  b\n]":                          {Words: []string{"a", "b"}},

		"words: [npm run test:unit, http://a/b#c]": {Words: []string{"npm run test:unit", "http://a/b#c"}},

		"sets: {a: [npm run test:unit, http://a/b]}": {
			Sets: map[string][]string{"a": {"npm run test:unit", "http://a/b"}},
		},
		"rules: [{rule: npm run test:unit, message: See https://a/b.}]": {
			Rules: []policy.Rule{{Pattern: "npm run test:unit", Message: "See https://a/b."}},
		},
		"words: [rm -rf *, a - b, -x, --y, it's, a|b, a > b, x?, 5%, a!, a&b, say \"hi\"]": {
			Words: []string{
				"rm -rf *", "a - b", "-x", "--y", "it's", "a|b", "a > b", "x?", "5%", "a!", "a&b", `say "hi"`,
			},
		},
		"words:\n  - echo [a] {b}, c\n  - git log -- x\n  - a ... b --- c\n  - ...x": {
			Words: []string{"echo [a] {b}, c", "git log -- x", "a ... b --- c", "...x"},
		},

		"sets: {a: [b:c:d, host:80]}": {Sets: map[string][]string{"a": {"b:c:d", "host:80"}}},

		"words: [<<, 1.10]\ncount: 010\non: yEs\nsets: {null: [a]}": {
			Words: []string{"<<", "1.10"}, Count: 10, On: new(true), Sets: map[string][]string{"null": {"a"}},
		},
		"name: a - b\n  c\nwords:\n- d": {Name: "a - b c", Words: []string{"d"}},
		"{words:[%, -, a]#note\n, count:3}": {
			Words: []string{"%", "-", "a"}, Count: 3,
		},
		"{\"sets\": {\n \"a\": []}, inner: {\n deny: [b]}}\n": func() sample {
			s := sample{Sets: map[string][]string{"a": {}}}
			s.Inner.Deny = []string{"b"}
			return s
		}(),
		"words: []":                        {Words: []string{}},
		"words: [\n  a,\n  b, # last\n]\n": {Words: []string{"a", "b"}},
		"words:\n- a\n# gap\n- b\n":        {Words: []string{"a", "b"}},
		"words: [git push --force, a-b]":   {Words: []string{"git push --force", "a-b"}},
		"sets: {a: , 1: [b]}":              {Sets: map[string][]string{"a": nil, "1": {"b"}}},
		"rules: [true, 007, {rule: a b, message: Use c.}]": {
			Rules: []policy.Rule{{Pattern: "true"}, {Pattern: "007"}, {Pattern: "a b", Message: "Use c."}},
		},
		"words: &w [a]\nsets: {x: *w}": {Words: []string{"a"}, Sets: map[string][]string{"x": {"a"}}},
		"rules:\n  - &r {rule: a, message: m}\n  - rule: b\n    <<: *r\n": {
			Rules: []policy.Rule{{Pattern: "a", Message: "m"}, {Pattern: "b", Message: "m"}},
		},
		"{\n\t\"name\":\"a\\/\\u00e9\\ud83d\\ude42\",\n\t\"words\": [\n\t\t\"b\"\n\t],\"count\":2\n}": {
			Name: "a/é🙂", Words: []string{"b"}, Count: 2,
		},
	} {
		got, err := decodeSample(src)
		if err != nil {
			t.Errorf("%q: %v", src, err)
		} else if !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\ngot  %+v\nwant %+v", src, got, want)
		}
	}
}

func TestDecodeErrors(t *testing.T) {
	laughs := "rules:\n- &a0 {rule: x}\n"
	for i := range 40 {
		laughs += fmt.Sprintf("- &a%d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for _, tt := range []struct {
		src  string
		line int
		want string
	}{
		{"inner:\n  denny: [a]", 2, `inner: unknown key "denny"; did you mean "deny"?`},
		{"# a\n\n# b\ndeny: [a]", 4, "it belongs under inner:"},
		{"denny:", 1, `did you mean "deny", under inner:`},
		{"inner:\n  count: 1", 2, "it belongs at the top level"},
		{"hidden: a", 1, "the keys here are name, on,"},
		{"rules:\n  - a\n  - {rule: b, mesage: c}", 3, `rules[1]: unknown key "mesage"; did you mean "message"?`},
		{"name: |\n  a\n\n  b\nzzz: 1", 5, "unknown key"},
		{"name: \"a\n  b\"\nzzz: 1", 3, "unknown key"},
		{"words: a", 1, `words: want a list, got the string "a"; write [a]`},
		{"sets:\n  x: '*'", 2, `sets.x: want a list, got the string "*"; write ["*"]`},
		{"words: {a: b}", 1, "want a list, got a map"},
		{"words: [a, [b]]", 1, "words[1]: want text; got a list"},
		{"words:\n  - ! a", 2, "as a tag"},
		{"words: [~]", 1, "put it in quotes"},
		{"words:\n  - a\n  -\nname: b", 3, "reads this item as empty"},
		{"words:\n  - a\n    - b", 2, "line up the list's dashes"},
		{"words:\n  - !a\n  - b", 2, "in quotes"},
		{"words: [*_id]", 1, "put it in quotes"},
		{"on: maybe", 1, "want true or false"},
		{"on: 'true'", 1, "without quotes"},
		{"count: 1.5", 1, "want a whole number"},
		{"\naddr: nowhere", 2, "addr: ParseAddr"},
		{"addr: [a]", 1, "want a single value"},
		{"inner:\n  deny:[a]", 2, "space after the colon"},
		{"inner:\n  [a]: b", 2, "inner: a key must be text"},
		{"words: &w [a]\ninner: *w", 1, "inner: want a map with keys among deny; got a list"},
		{"{\n  \"name\": \"a\",\n  // note: b\n  \"count\": 1\n}", 3, `use "#"`},
		{"// note\n{\"name\": \"a\"}", 1, `use "#"`},
		{"- a", 1, "want a map"},
		{"name: a\ncount: 1\n\"name\": b", 3, `duplicate key "name"; merge it with the one on line 1`},
		{`{"sets": {"a": [], "a": []}}`, 1, "duplicate key"},
		{"inner:\n\tdeny: [a]", 2, "indented with a tab"},
		{"inner:\n  \tdeny: [a]", 2, "indented with a tab"},
		{"words:\n\t- a\n\t- b", 2, "indented with a tab"},
		{"words:\n  - a\n\t- b", 3, "indented with a tab"},
		{"sets:\n  a: [b]\n\tc: [d]", 3, "indented with a tab"},
		{"inner:\n\u00a0\u00a0deny: [a]", 2, "plain spaces"},
		{"name: a\nwords: [a, b\ninner:\n  deny: [c]\n", 2, `add the missing "]"`},
		{"inner: {deny: [a}", 1, `add the missing "]"`},
		{"{\n  \"words\": [\"a\"]\n", 1, `add the missing "}"`},
		{"name: \"a\ncount: 1", 1, "add the closing quote"},
		{`name: "C:\qux"`, 1, "single quotes"},
		{"name: a\n---\ncount: 1", 2, "a second document"},
		{"---\n---\ncount: 1", 2, "a second document"},
		{"name: a\n...\ncount: 1", 3, "a second document"},
		{"inner: {<<: a}", 1, "inner: want a map with keys among deny"},
		{"inner: &w {<<: *w}", 1, "contains itself"},
		{"words: [“a”]", 1, "curly quotes"},
		{"words: [\n  a\n  b\n]", 2, "put a comma after each"},
		{"{\n  // note\n  \"name\": \"a\"\n}", 2, `use "#"`},
		{"```yaml\nname: a\n```", 1, "Markdown fence"},
		{strings.Repeat("k", maxKeySize+1) + ": a", 1, "a key may be at most"},
		{"sets: {a: [b: c]}", 1, "want text; got a map"},
		{"sets: {a: [{b:c}]}", 1, "want text; got a map"},
		{laughs, 2, "aliases expand"},
		{"words: " + strings.Repeat("[", 100_000), 1, "max depth"},
		{strings.Repeat("- ", 100_000), 1, "max depth"},
	} {
		_, err := decodeSample(tt.src)
		if err == nil {
			t.Errorf("%.60q: no error", tt.src)
		} else if err.Line != tt.line || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%.60q:\ngot  %v\nwant line %d: %s", tt.src, err, tt.line, tt.want)
		}
	}
}
