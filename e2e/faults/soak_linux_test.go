package faults

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var full = flag.Bool("soak", false, "make 100,000 proxied calls and run 10,000 commands")

const atOnce = 32

func TestSoakProxy(t *testing.T) {
	calls := 4000
	if *full {
		calls = 100_000
	}
	soak(t, "proxy", calls, func(s *session, id int) {
		text := fmt.Sprintf("<%d>%s", id, strings.Repeat("x", id%7*id%3000))
		switch id % 20 {
		case 0: // the client gives up on a call that is never answered
			s.send(id, "hang", object{"text": text})
			time.Sleep(time.Millisecond)
			s.cancel(id)
		case 1: // the cancellation races with the reply
			s.send(id, "echo", object{"text": text})
			s.cancel(id)
		case 2:
			if r := s.call(id, "echo", object{"text": text + ";"}); !r.result().IsError {
				t.Errorf("call %d was not refused", id)
			}
		default:
			if got := s.call(id, "echo", object{"text": text}).text(); got != text {
				t.Errorf("call %d got %.200q", id, got)
			}
		}
	})
}

func TestSoakServe(t *testing.T) {
	calls := 400
	if *full {
		calls = 10_000
	}
	var kills, casualties atomic.Int64
	soak(t, "serve", calls, func(s *session, id int) {
		mark := fmt.Sprintf("call-%d-", id)
		arguments := object{"command": "echo " + mark}
		switch id % 20 {
		case 0:
			s.send(id, "execute_command", object{"command": "sleep 100"})
			time.Sleep(time.Duration(id%7) * 10 * time.Millisecond)
			s.cancel(id)
			return
		case 1:
			arguments = object{"command": "sleep 100", "timeout_ms": 100}
			mark = "timed out"
		case 2:
			arguments["command"] = fmt.Sprintf("echo %s | tee file%d", mark, id%100)
		case 3, 4, 5:
			arguments["command"] = "echo " + mark + " | cat"
		}
		if id%100 == 50 && killWorker(s.cmd.Process.Pid, id/100) {
			kills.Add(1)
		}
		r := s.call(id, "execute_command", arguments)
		switch text := r.text(); {
		case strings.Count(text, "call-") > strings.Count(text, fmt.Sprintf("call-%d-", id)):
			t.Errorf("call %d got another's output: %.300q", id, text)
		case !strings.Contains(strings.ToLower(text), mark):
			t.Logf("call %d: %.200q", id, text)
			casualties.Add(1)
		}
	})
	t.Logf("%d workers killed, %d calls failed", kills.Load(), casualties.Load())
	if kills.Load() == 0 || casualties.Load() > kills.Load() {
		t.Error("want some workers killed, each at the cost of one call at most")
	}
}

// soak compares a process that has served all the calls with one that has served
// a tenth. It takes two, since counting the goroutines ends a process.
func soak(t *testing.T, name string, calls int, call func(s *session, id int)) {
	run := func(calls int) usage {
		s := start(t, command(t, name))
		s.listen()
		var next atomic.Int64
		var clients sync.WaitGroup
		began := time.Now()
		for range atOnce {
			clients.Go(func() {
				for id := int(next.Add(1)); id <= calls && !t.Failed(); id = int(next.Add(1)) {
					call(s, id)
				}
			})
		}
		clients.Wait()
		took := time.Since(began)
		u := s.measure()
		t.Logf("%d calls in %v: %+v", calls, took.Round(time.Millisecond), u)
		return u
	}
	few, all := run(max(calls/10, 100)), run(calls)
	// The pool of idle workers may be fuller in one than in the other, and each
	// worker has a few descriptors and goroutines.
	workers := max(all.processes-few.processes, 0)
	slack := 16 + 6*workers
	if workers > 8 || all.descriptors > few.descriptors+slack ||
		all.goroutines > few.goroutines+slack || all.residentKiB > few.residentKiB+16<<10 {
		t.Errorf("grew from %+v to %+v", few, all)
	}
}

// usage is what a process holds. All but processes leave out its descendants.
type usage struct{ processes, descriptors, goroutines, residentKiB int }

var (
	resident  = regexp.MustCompile(`RssAnon:\s*(\d+)`)
	goroutine = regexp.MustCompile(`(?m)^goroutine \d+ `)
)

// measure waits for the process to come to rest, and ends it.
func (s *session) measure() (u usage) {
	pid := s.cmd.Process.Pid
	for deadline := time.Now().Add(patience); slices.ContainsFunc(descendants(pid), isSleep); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("a cancelled command still runs")
		}
	}
	for steady := 0; steady < 5; time.Sleep(100 * time.Millisecond) {
		descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		must(s.t, err)
		now := usage{processes: len(descendants(pid)), descriptors: len(descriptors)}
		if steady++; now != u {
			u, steady = now, 0
		}
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(s.t, err)
	u.residentKiB, err = strconv.Atoi(string(resident.FindSubmatch(status)[1]))
	must(s.t, err)
	must(s.t, s.cmd.Process.Signal(syscall.SIGQUIT))
	s.wait()
	if u.goroutines = len(goroutine.FindAllString(s.stderr(), -1)); u.goroutines == 0 {
		s.t.Error("no goroutines were listed")
	}
	return u
}

func isSleep(pid int) bool {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // it may have ended
	return string(name) == "sleep\n"
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for field := range bytes.FieldsSeq(text) {
			child, _ := strconv.Atoi(string(field))
			pids = append(pids, child)
		}
	}
	return pids
}

func descendants(pid int) (pids []int) {
	for _, child := range children(pid) {
		pids = append(append(pids, child), descendants(child)...)
	}
	return pids
}

// killWorker kills one child of the server's supervisor, busy or idle.
func killWorker(server, choice int) bool {
	var workers []int
	for _, supervisor := range children(server) {
		workers = append(workers, children(supervisor)...)
	}
	return len(workers) > 0 && syscall.Kill(workers[choice%len(workers)], syscall.SIGKILL) == nil
}
