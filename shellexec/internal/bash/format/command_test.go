package format_test

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash/format"
)

// A function is exported in this layout, so it must still hold the same commands.
func TestFunctionKeepsItsCommands(t *testing.T) {
	commands := func(file *syntax.File) (list []string) {
		for node := range syntax.Preorder(file) {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				list = append(list, call.Args[0].Lit())
			}
		}
		return list
	}
	for _, c := range bashtest.Cases() {
		src := "{ " + c.Script + "\n}"
		before, err := syntax.NewParser().Parse(strings.NewReader(src), "")
		if err != nil || len(before.Stmts) != 1 {
			continue
		}
		text := format.Function(before.Stmts[0], src)
		after, err := syntax.NewParser().Parse(strings.NewReader(text), "")
		if err != nil || !slices.Equal(commands(before), commands(after)) {
			t.Errorf("%s: error %v in\n%s", c.Name, err, text)
		}
	}
}
