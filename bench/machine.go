//go:build linux

package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/shellexec"
)

func describeMachine() string {
	release, _, _ := strings.Cut(procText("sys/kernel/osrelease"), "-")
	load, _, _ := strings.Cut(procText("loadavg"), " ")
	sandbox, _ := shellexec.Probe(shellexec.Config{}) // the cases that need a sandbox fail without one
	return fmt.Sprintf("%d cores of %s, Linux %s, %s, sandbox tier `%s`, load %s at the start.",
		runtime.NumCPU(), procField("cpuinfo", "model name"), release, runtime.Version(), sandbox.Tier, load)
}

func procText(name string) string {
	text, _ := os.ReadFile("/proc/" + name) // a process may have ended
	return strings.TrimSpace(string(text))
}

// procField returns the value of the first "key: value" line in a file of /proc.
func procField(name, key string) string {
	for line := range strings.Lines(procText(name)) {
		if k, value, _ := strings.Cut(line, ":"); strings.TrimSpace(k) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// The fields of /proc/PID/status that memory can add up.
const (
	resident = "VmRSS"
	peak     = "VmHWM"
)

// memory adds up a field for the server and its descendants, except the
// fixture. Pages that they share count once for each.
func (s *server) memory(field string) (total memory) {
	pids := []int{s.cmd.Process.Pid}
	for _, p := range proc.Descendants(pids[0], nil) {
		if p.Name != "fixture" {
			pids = append(pids, p.PID)
		}
	}
	for _, pid := range pids {
		kib, _ := strconv.Atoi(strings.TrimSuffix(procField(fmt.Sprint(pid, "/status"), field), " kB"))
		total += memory(kib) << 10
	}
	return total
}
