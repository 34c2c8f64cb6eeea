//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/shellexec"
)

const (
	// growthLimit is ten times, and a fifth more for noise: work that is exactly
	// linear would otherwise miss in every other run.
	growthLimit = 12
	// memoryFloor keeps a few stray pages from deciding a ratio.
	memoryFloor = memory(1e6)
	// sessionHost is the argument with which the benchmark runs hostSessions.
	sessionHost = "host-sessions"
)

var growthCases = []benchCase{
	{"growth/argument-size", growth{"%d KiB in one argument", 64, bareProxy, func(n int) ([]byte, string) {
		return echoCall(n << 10)
	}}.run},
	{"growth/argument-count", growth{"%d arguments", 1000, bareProxy, func(n int) ([]byte, string) {
		return toolCall("echo", `{`+numbered(`"name%d":"some value",`, n)+`"text":"last"}`), "last"
	}}.run},
	{"growth/script", growth{"a script of %d lines", 200, shell, func(n int) ([]byte, string) {
		// The comment makes it new to any cache.
		return execute(numbered("test -n \"$PWD\" && echo line %d\n", n) + fmt.Sprint("# ", time.Now())), succeeded
	}}.run},
	{"growth/output", growth{"%d MB of output", 3, shell, func(n int) ([]byte, string) {
		return execute(fmt.Sprintf("yes 'a line of output' | head -c %d", n*1e6)), succeeded
	}}.run},
	{"growth/tools", growth{"a list of %d tools", 200, bareProxy, func(n int) ([]byte, string) {
		return request("tools/list", fmt.Sprintf(`{"count":%d}`, n)), fmt.Sprintf(`"tool_%d"`, n)
	}}.run},
	{"growth/sessions", growth{"%d shell sessions", 3, sessions, func(n int) ([]byte, string) {
		return fmt.Appendln(nil, n), fmt.Sprint(n, " open")
	}}.run},
}

func bareProxy() *server { return proxy(bare) }
func shell() *server     { return serve() }
func sessions() *server  { return start(programs+"bench", sessionHost) }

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
	start   func() *server
	request func(size int) (line []byte, want string)
}

func (g growth) run() {
	work, baseline := fmt.Sprintf(g.format, 10*g.usual), fmt.Sprintf(g.format, g.usual)
	largePeak, usualPeak := memoryFloor, memoryFloor
	compare("Time for "+work, g.at(10*g.usual, &largePeak), baseline, g.at(g.usual, &usualPeak), growthLimit)
	fmt.Println(ratioRow("Memory for "+work, largePeak, baseline, usualPeak, growthLimit))
}

// at returns a trial of one size. It raises peak to the memory that it takes beyond
// what an empty request does.
func (g growth) at(size int, peak *memory) trial {
	s := g.start()
	s.ask(g.request(0))
	idle := s.memory("VmHWM")
	return func() elapsed {
		s.ask(g.request(0))
		took := s.ask(g.request(size))
		*peak = max(*peak, s.memory("VmHWM")-idle)
		return took
	}
}

// hostSessions uses the library, since a stdio server has only one session. For each number
// that it reads, it closes the sessions that it has, opens that many, and runs a command in each.
func hostSessions() {
	executor := must(shellexec.New(shellexec.Config{Sandbox: "required"}))
	var open []*shellexec.Session
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println(len(open), "open") {
		for _, session := range open {
			check(session.Close())
		}
		open = make([]*shellexec.Session, must(strconv.Atoi(lines.Text())))
		for i := range open {
			open[i] = executor.NewSession()
			must(open[i].Run(context.Background(), shellexec.Request{Script: "echo hi"}))
		}
	}
	check(executor.Close())
}
