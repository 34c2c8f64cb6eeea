// Package sbpl evaluates the part of Seatbelt's profile language that sinkguard writes, as
// its documentation and other users of it describe it. It panics on anything else.
package sbpl

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type node struct {
	atom string
	list []node
}

// A Profile is a parsed command line of sandbox-exec.
type Profile struct {
	// Command is the program to run, and its arguments.
	Command []string

	rules   []node
	params  map[string]string
	regexps map[string]*regexp.Regexp
}

// A Request is an operation on a file, a unix socket or a TCP port of loopback.
type Request struct {
	Op, Path string
	IsDir    bool
	Port     int
}

var token = regexp.MustCompile(`;.*|#?"[^"]*"|[()]|[^\s()]+`)

// Parse reads the arguments of sandbox-exec.
func Parse(args []string) *Profile {
	p := &Profile{params: map[string]string{}, regexps: map[string]*regexp.Regexp{}}
	stack := []node{{}}
	for _, word := range token.FindAllString(args[1], -1) {
		switch top := len(stack) - 1; {
		case word[0] == ';':
		case word == "(":
			stack = append(stack, node{})
		case word == ")":
			stack[top-1].list = append(stack[top-1].list, stack[top])
			stack = stack[:top]
		default:
			stack[top].list = append(stack[top].list, node{atom: strings.Trim(strings.TrimPrefix(word, "#"), `"`)})
		}
	}
	if args[0] != "-p" || len(stack) != 1 {
		panic("no profile, or unbalanced parentheses")
	}
	for args = args[2:]; args[0] == "-D"; args = args[2:] {
		name, value, _ := strings.Cut(args[1], "=")
		if p.params[name] = value; len(value) > 1024 {
			panic("too long: " + value)
		}
	}
	p.rules, p.Command = stack[0].list[1:], args[1:]
	return p
}

// Allows gives the verdict of the last rule that matches.
func (p *Profile) Allows(r Request) bool {
	for _, rule := range slices.Backward(p.rules) {
		var named, filtered, matched bool
		for _, n := range rule.list[1:] {
			if prefix, wild := strings.CutSuffix(n.atom, "*"); n.list == nil {
				named = named || n.atom == "default" || n.atom == r.Op || wild && strings.HasPrefix(r.Op, prefix)
			} else if filtered = true; named {
				matched = matched || p.matches(n, r)
			}
		}
		if named && (matched || !filtered) {
			return rule.list[0].atom == "allow"
		}
	}
	return true
}

func (p *Profile) matches(filter node, r Request) bool {
	switch args := filter.list[1:]; filter.list[0].atom {
	case "require-all":
		return !slices.ContainsFunc(args, func(n node) bool { return !p.matches(n, r) })
	case "require-not":
		return !p.matches(args[0], r)
	case "literal":
		return r.Path == p.text(args[0])
	case "subpath":
		return r.Path != "" && strings.HasPrefix(r.Path+"/", strings.TrimSuffix(p.text(args[0]), "/")+"/")
	case "regex":
		pattern := p.text(args[0])
		if p.regexps[pattern] == nil {
			p.regexps[pattern] = regexp.MustCompilePOSIX(pattern)
		}
		return p.regexps[pattern].MatchString(r.Path)
	case "vnode-type":
		return r.IsDir
	case "extension":
		return false
	case "remote":
		if args[0].atom == "unix-socket" {
			return p.matches(args[1], r)
		}
		return r.Port != 0 && (args[1].atom == "*:*" || args[1].atom == "localhost:"+strconv.Itoa(r.Port))
	}
	panic("unknown filter " + filter.list[0].atom)
}

func (p *Profile) text(n node) string {
	if n.list == nil {
		return n.atom
	}
	value, ok := p.params[n.list[1].atom]
	if !ok {
		panic("no parameter " + n.list[1].atom)
	}
	return value
}
