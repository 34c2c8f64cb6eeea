package policy

import (
	"cmp"
	"errors"
	"runtime"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScript    = 1 << 20
	maxFrames    = 2000 // of the parser's stack: some hundreds of nested constructs
	maxTreeDepth = 5000 // a chain of && or | adds two levels for each command

	cacheEntries = 512
	cacheBytes   = 16 << 20
	bytesPerNode = 96
)

var errTooDeep = errors.New("nested too deeply")

// script is a parsed script. It is shared between calls and never modified.
type script struct {
	src       string
	file      *syntax.File
	functions []string // every function that it declares, wherever
	unsets    bool     // it may remove a function
	ambiguity string   // a construct in it that the parser is known to misread
	size      int      // an estimate of the memory that it holds
}

func parse(src string) (*script, error) {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(parserInput(src), "")
	if err != nil {
		// The parser has a limit of its own on long chains, with no error value for it.
		if perr, ok := errors.AsType[syntax.ParseError](err); ok && strings.HasPrefix(perr.Text, "nesting is deeper") {
			return nil, errTooDeep
		}
		return nil, err
	}
	s := &script{src: src, file: file, size: 2 * len(src)}
	if strings.ContainsAny(src, "\x00"+returnStandIn) {
		s.ambiguity = "a control character"
	}
	var parents []syntax.Node
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			parents = parents[:len(parents)-1]
			return true
		case *syntax.FuncDecl:
			if n.Name != nil {
				s.functions = append(s.functions, n.Name.Value)
			}
		case *syntax.Lit:
			s.unsets = s.unsets || n.Value == "unset"
			n.Value = strings.ReplaceAll(n.Value, returnStandIn, "\r")
		case *syntax.SglQuoted:
			n.Value = strings.ReplaceAll(n.Value, returnStandIn, "\r")
		}
		s.ambiguity = cmp.Or(s.ambiguity, misread(n, parents, src))
		if len(parents) >= maxTreeDepth {
			err = errTooDeep
			return false
		}
		parents = append(parents, n)
		s.size += bytesPerNode
		return true
	})
	return s, err
}

// returnStandIn replaces a carriage return while a script is parsed. The parser takes
// one for white space, and bash for a character like any other.
const returnStandIn = "\x1e"

func parserInput(src string) *shallowReader {
	return &shallowReader{strings.NewReader(strings.ReplaceAll(src, "\r", returnStandIn))}
}

// leadingStatements returns the start of src, up to the parser's first error or to
// the end of the first statement for which last is true.
func leadingStatements(src string, last func(*syntax.Stmt) bool) string {
	end := 0
	for stmt, err := range syntax.NewParser().StmtsSeq(parserInput(src)) {
		if err != nil {
			break
		}
		if end = min(len(src), int(stmt.End().Offset())); last(stmt) {
			break
		}
	}
	return src[:end]
}

// shallowReader fails once its caller's stack is deep. The parser recurses for
// each level of nesting and reads a little at a time, so this stops it early
// without guessing which brackets in the text are syntax.
type shallowReader struct{ src *strings.Reader }

func (r *shallowReader) Read(p []byte) (int, error) {
	var pc [1]uintptr
	if runtime.Callers(maxFrames, pc[:]) > 0 {
		return 0, errTooDeep
	}
	return r.src.Read(p)
}

// cache holds recently parsed scripts, bounded in number and in bytes.
type cache struct {
	mu      sync.Mutex
	scripts *simplelru.LRU[string, *script]
	bytes   int
}

func newCache() (*cache, error) {
	c := &cache{}
	var err error
	c.scripts, err = simplelru.NewLRU(cacheEntries, func(_ string, s *script) { c.bytes -= s.size })
	return c, err
}

func (c *cache) parse(src string) (*script, error) {
	c.mu.Lock()
	s, ok := c.scripts.Get(src)
	c.mu.Unlock()
	if ok {
		return s, nil
	}
	// The clone keeps a short script from pinning a long one that it was cut from.
	s, err := parse(strings.Clone(src))
	if err != nil || s.size > cacheBytes/4 {
		return s, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.scripts.Contains(src) {
		c.scripts.Add(s.src, s)
		for c.bytes += s.size; c.bytes > cacheBytes; {
			c.scripts.RemoveOldest()
		}
	}
	return s, nil
}
