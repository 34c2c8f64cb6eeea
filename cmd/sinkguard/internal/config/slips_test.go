package config

import (
	"strings"
	"testing"
)

func TestInvisibleCharacters(t *testing.T) {
	for src, want := range map[string]string{
		"guard:\n  shell_args: [repo\u200b]": ":2: guard.shell_args[0]: this line has the invisible character U+200B",

		"guard:\n  tools:\n    t\u00a0: {shell_args: [repo]}": ":3: this line has the invisible character U+00A0",
		"guard:\n  mode:\u00a0deny\n  shell_args: [repo]":     ":2: this line has the invisible character U+00A0",
		"guard:\n  shell_args: [repo]\u00a0# mine":            ":2: this line has the invisible character U+00A0",

		"shell:\n  deny:\n    - git\u202fpush": ":3: shell.deny[0]: this line has the invisible character U+202F",

		"guard:\n  tools:\n\u3000\u3000検索: {}": ":3: this line has the invisible character U+3000",
		"guard: {}\n\ufeffshell: {}":           ":2: this line has the invisible character U+FEFF",

		"guard: {} # a\u00a0comment":     "",
		"shell: {read: [\"/a\u00a0b\"]}": "",
		"shell: {read: [/資料\u3000一]}":    "",

		"shell: {deny: [{rule: rm, message: Interdit\u00a0!}]}":                      "",
		"shell:\n  deny:\n    - rule: rm\n      message: | # why\n        5\u00a0kB": "",
	} {
		_, err := Parse(src)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", src, err, want)
		}
	}
}
