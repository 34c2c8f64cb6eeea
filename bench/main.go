//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/shellexec"
)

const (
	module = "github.com/sinkguard/sinkguard"
	nobody = 65534
	// measureIn names the directory with the programs, once the benchmark has started itself again.
	measureIn = "SINKGUARD_BENCH_DIR"
)

var (
	pick      = flag.String("rows", "", "run only the cases whose name matches `REGEXP`")
	list      = flag.Bool("list", false, "list the names of the cases")
	budget    = flag.Duration("time", 3*time.Second, "time to spend on each case")
	withPeers = flag.Bool("peers", false, "install two peers from npm into a temporary directory, and measure them too")
)

// A benchCase prints one or more rows of the table.
type benchCase struct {
	name string
	run  func()
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	cases := slices.Concat(guardCases, proxyCases, shellCases, growthCases)
	if *withPeers {
		cases = append(cases, peerCases...)
	}
	pattern := must(regexp.Compile(*pick))
	cases = slices.DeleteFunc(cases, func(c benchCase) bool { return !pattern.MatchString(c.name) })
	switch {
	case flag.Arg(0) == sessionHost:
		hostSessions()
	case flag.NArg() > 0 || len(cases) == 0:
		log.Fatal("pick cases with -rows; -list names them")
	case *list:
		for _, c := range cases {
			fmt.Println(c.name)
		}
	case os.Getenv(measureIn) != "":
		measure(cases)
	default:
		check(launch())
	}
}

// launch builds the programs, then measures them as an ordinary user with an empty home directory.
func launch() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The sandbox gives commands a /tmp of their own, so a real workspace is elsewhere.
	dir := must(os.MkdirTemp("/var/tmp", "sinkguard-bench-"))
	defer func() { _ = os.RemoveAll(dir) }()

	steps := []*exec.Cmd{exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", dir,
		module+"/cmd/sinkguard", module+"/bench", module+"/bench/fixture")}
	if *withPeers {
		check(os.CopyFS(dir, peerFiles))
		steps = append(steps, exec.CommandContext(ctx, "npm", "install", "--prefix", dir+"/peers", "--silent",
			"--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"))
	}
	run := exec.CommandContext(ctx, dir+"/bench", os.Args[1:]...)
	run.Dir = dir
	run.Env = []string{measureIn + "=" + dir, "HOME=" + dir + "/home", "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	if os.Geteuid() == 0 {
		check(os.Chown(dir, nobody, nobody))
		run.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	for _, cmd := range append(steps, run) {
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", cmd.Args[0], err)
		}
	}
	return nil
}

func measure(cases []benchCase) {
	enterWorkspace()
	release, _, _ := strings.Cut(procField("sys/kernel/osrelease", ""), "-")
	load, _, _ := strings.Cut(procField("loadavg", ""), " ")
	sandbox, _ := shellexec.Probe(shellexec.Config{}) // the cases that need a sandbox fail without one
	fmt.Printf("%d cores of %s, Linux %s, %s, sandbox tier `%s`, load %s at the start.\n\n%s", runtime.NumCPU(),
		procField("cpuinfo", "model name\t:"), release, runtime.Version(), sandbox.Tier, load, tableHead)
	for _, c := range cases {
		c.run()
		stopAll()
	}
}
