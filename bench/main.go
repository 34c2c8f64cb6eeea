//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

const (
	module = "github.com/sinkguard/sinkguard"
	nobody = 65534

	// The benchmark starts itself again in two roles, named by these variables.
	measureIn  = "SINKGUARD_BENCH_DIR"
	sessionsIn = "SINKGUARD_BENCH_SESSIONS"
)

var (
	pick      = flag.String("rows", "", "run only the cases whose name matches `REGEXP`")
	list      = flag.Bool("list", false, "list the names of the cases")
	budget    = flag.Duration("time", 3*time.Second, "time to spend on each case")
	withPeers = flag.Bool("peers", false, "install two peers from npm into a temporary folder, and measure them too")
)

// A benchCase gives one or more rows of the table.
type benchCase struct {
	name string
	run  func(*rig) ([]row, error)
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if root := os.Getenv(sessionsIn); root != "" {
		return hostSessions(root)
	}
	cases, err := selected()
	switch {
	case err != nil:
		return err
	case *list:
		for _, c := range cases {
			fmt.Println(c.name)
		}
		return nil
	case os.Getenv(measureIn) != "":
		return measure(os.Getenv(measureIn), cases)
	}
	return launch()
}

func selected() ([]benchCase, error) {
	if flag.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; pick cases with -rows", flag.Arg(0))
	}
	pattern, err := regexp.Compile(*pick)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	cases := slices.Concat(guardCases, proxyCases, hookCases, shellCases, growthCases)
	if *withPeers {
		cases = append(cases, peerCases...)
	}
	cases = slices.DeleteFunc(cases, func(c benchCase) bool { return !pattern.MatchString(c.name) })
	if len(cases) == 0 {
		return nil, fmt.Errorf("no case matches %q; -list names them", *pick)
	}
	return cases, nil
}

// launch builds the programs, then measures them as an ordinary user with an
// empty home folder.
func launch() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The sandbox gives commands a /tmp of their own, so a real workspace is elsewhere.
	dir, err := os.MkdirTemp("/var/tmp", "sinkguard-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", dir, module+"/cmd/sinkguard", module+"/bench", module+"/bench/fixture")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	if *withPeers {
		if err := installPeers(ctx, dir); err != nil {
			return err
		}
	}

	cmd := exec.CommandContext(ctx, filepath.Join(dir, "bench"), os.Args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.Env = []string{measureIn + "=" + dir, "HOME=" + filepath.Join(dir, "home"), "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return err
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd.Run()
}

// measure prints the table. A missed target is a result; a case that cannot run is an error.
func measure(dir string, cases []benchCase) (failed error) {
	r, err := newRig(dir)
	if err != nil {
		return err
	}
	fmt.Printf("%s\n\n%s", describeMachine(), tableHead)
	for _, c := range cases {
		rows, err := c.run(r)
		r.stopAll()
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", c.name, err))
		}
		for _, row := range rows {
			fmt.Println(row)
		}
	}
	return failed
}
