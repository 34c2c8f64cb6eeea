package bash

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parse reads a script. The parser drops the carriage return of a CRLF, even in
// a here-document, while to bash it is a character like any other. So a control
// character that the script does not use stands in for it while parsing.
func parse(src, name string) (*syntax.File, error) {
	standIn := ""
	if strings.Contains(src, "\r") {
		for _, c := range "\x1c\x1d\x1e\x1f\x10\x11\x12\x13\x14\x15\x16\x17" {
			if !strings.ContainsRune(src, c) {
				standIn = string(c)
				src = strings.ReplaceAll(src, "\r", standIn)
				break
			}
		}
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(src), name)
	if err != nil || standIn == "" {
		return file, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			node.Value = strings.ReplaceAll(node.Value, standIn, "\r")
		case *syntax.SglQuoted:
			node.Value = strings.ReplaceAll(node.Value, standIn, "\r")
		}
		return true
	})
	return file, nil
}
