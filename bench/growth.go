//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/shellexec"
)

const (
	// growthLimit is ten times, and a fifth more for noise: work that is exactly
	// linear would otherwise miss in every other run.
	growthLimit = 12
	// memoryFloor keeps a few stray pages from deciding a ratio.
	memoryFloor = memory(1e6)
)

var growthCases = []benchCase{
	{"growth/argument-size", growth{"%d KiB in one argument", 64, bareProxy, func(n int) ([]byte, string) {
		return echoCall(n << 10)
	}}.run},
	{"growth/argument-count", growth{"%d arguments", 1000, bareProxy, func(n int) ([]byte, string) {
		return toolCall("echo", `{`+numbered(`"name%d":"some value",`, n)+`"text":"last"}`), "last"
	}}.run},
	{"growth/script", growth{"a script of %d lines", 200, (*rig).serve, func(n int) ([]byte, string) {
		scripts++
		return execute(numbered("test -n \"$PWD\" && echo line %d\n", n) + fmt.Sprint("# ", scripts)), succeeded
	}}.run},
	{"growth/output", growth{"%d MB of output", 3, (*rig).serve, func(n int) ([]byte, string) {
		return execute(fmt.Sprintf("yes 'a line of output' | head -c %d", n*1e6)), succeeded
	}}.run},
	{"growth/tools", growth{"a list of %d tools", 200, bareProxy, func(n int) ([]byte, string) {
		return request("tools/list", fmt.Sprintf(`{"count":%d}`, n)), fmt.Sprintf(`"tool_%d"`, n)
	}}.run},
	{"growth/sessions", growth{"%d shell sessions", 3, sessionHost, func(n int) ([]byte, string) {
		return fmt.Appendln(nil, n), fmt.Sprint(n, " open")
	}}.run},
}

// scripts makes each script new to the cache of parsed ones.
var scripts int

func bareProxy(r *rig) *server { return r.proxy(bare) }

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// A growth compares work of a usual size with ten times as much, each in a
// server of its own.
type growth struct {
	format  string // describes a size
	usual   int
	start   func(*rig) *server
	request func(size int) (line []byte, want string)
}

func (g growth) run(r *rig) ([]row, error) {
	large, largePeak := g.at(r, 10*g.usual)
	usual, usualPeak := g.at(r, g.usual)
	medians, err := interleave(large, usual)
	if err != nil {
		return nil, err
	}
	work, baseline := fmt.Sprintf(g.format, 10*g.usual), fmt.Sprintf(g.format, g.usual)
	return []row{
		ratioRow("Time for "+work, medians[0], baseline, medians[1], growthLimit),
		ratioRow("Memory for "+work, *largePeak, baseline, *usualPeak, growthLimit),
	}, nil
}

// at returns a trial of one size, and the most memory that it has taken beyond
// what an empty request does.
func (g growth) at(r *rig, size int) (trial, *memory) {
	s := g.start(r)
	var idle memory
	most := memoryFloor
	return func() (elapsed, error) {
		if _, err := s.ask(g.request(0)); err != nil {
			return 0, err
		}
		if idle == 0 {
			idle = s.memory(peak)
		}
		took, err := s.ask(g.request(size))
		most = max(most, s.memory(peak)-idle)
		return took, err
	}, &most
}

// sessionHost uses the library, since a stdio server has only one session.
func sessionHost(r *rig) *server {
	cmd := r.command(r.path("bench"))
	cmd.Env = append(os.Environ(), sessionsIn+"="+r.workspace)
	return r.start(cmd)
}

// hostSessions reads numbers. For each it closes the sessions that it has, opens
// that many, and runs a command in every one.
func hostSessions(root string) (err error) {
	executor, err := shellexec.New(shellexec.Config{Root: root, Sandbox: "required"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	var open []*shellexec.Session
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		for _, session := range open {
			if err := session.Close(); err != nil {
				return err
			}
		}
		count, err := strconv.Atoi(lines.Text())
		if err != nil {
			return err
		}
		open = make([]*shellexec.Session, count)
		for i := range open {
			open[i] = executor.NewSession()
			if _, err := open[i].Run(context.Background(), shellexec.Request{Script: "echo hi"}); err != nil {
				return err
			}
		}
		fmt.Println(len(open), "open")
	}
	return nil
}
