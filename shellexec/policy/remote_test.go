package policy

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Whatever a remote policy allows, no shell may start the program that it
// forbids, or create a file.
func TestRemoteAgainstShells(t *testing.T) {
	p := build(t, Config{Mode: Remote, Allow: rules("echo")})
	bin, dir := t.TempDir(), t.TempDir()
	writeFile(t, filepath.Join(bin, "mark"), "#!/bin/sh\n: > marker\n")
	var shells []string
	for _, name := range []string{"bash", "dash", "mksh"} {
		if path, err := exec.LookPath(name); err == nil {
			shells = append(shells, path)
		} else if name == "bash" {
			t.Fatal(err)
		}
	}
	harms := func(shell, line string) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, shell, "-c", line)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + bin}
		_, _ = cmd.CombinedOutput() // a failing line is harmless; the pipe waits for background commands
		files, err := os.ReadDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range files {
			if err := os.Remove(filepath.Join(dir, f.Name())); err != nil {
				t.Fatal(err)
			}
		}
		return len(files) > 0
	}

	pieces := []string{
		" ", " ", "mark", " mark", ";mark", "\nmark", "$(mark)", "`mark`", "(mark)", "echo ", "a", ";", "&", "|", "\n",
		"\r", "'", "'", `"`, `"`,
		`\`, "\\\n", "#", " #", "$", "$'", "$(", "$(echo)", "`", "(", ")", "${x:-", "${x#", "}", "{", ">",
		"&>/dev/null", ">/dev/null", "2>&1",
		"<<E\n", "<<'E'\n", "\nE\n", "x=", "$x", "eval ", "$((", "))", "[", "]", `""`,
	}
	random := rand.New(rand.NewPCG(5, 1))
	allowed, harmful := 0, 0
	for tries := 0; allowed < remoteLines; tries++ {
		if tries > 1000*remoteLines {
			t.Fatalf("only %d lines were allowed", allowed)
		}
		line := "echo "
		for range 2 + random.IntN(7) {
			line += pieces[random.IntN(len(pieces))]
		}
		switch {
		case !strings.Contains(line, "mark"):
		case p.Script(line, "").Verdict == Allow:
			allowed++
			for _, shell := range shells {
				if harms(shell, line) {
					t.Errorf("%q is allowed, and does harm in %s", line, shell)
				}
			}
		case harmful < 10 && harms(shells[0], line):
			harmful++
		}
	}
	if harmful < 10 {
		t.Errorf("only %d refused lines did harm, so the test may see none", harmful)
	}
}

const remoteLines = 300

func TestSuWithTwoReadings(t *testing.T) {
	p := build(t, Config{Mode: Remote, Allow: rules("su", "grep")})
	if d := p.Script("su 0 grep -c reboot", ""); d.Verdict != Deny ||
		!strings.Contains(d.Suggestion, "su 0 sh -c 'COMMAND'") {
		t.Errorf("got %+v", d)
	}
	for _, line := range []string{"su 0 sh -c 'grep -c reboot f'", "su -c 'grep -c reboot f'",
		"su 0 grep --count reboot f"} {
		if d := p.Script(line, ""); d.Verdict != Allow {
			t.Errorf("%s: %s", line, d.Detail)
		}
	}
}

// What sed or awk is told to do in its own language, no rule can name.
func TestRemoteProgramText(t *testing.T) {
	p := build(t, Config{Mode: Remote, Allow: rules("sed", "awk")})
	for line, harmful := range map[string]bool{
		`sed 'w marker' in`:                            true,
		`sed -n -e p -e '/a/W marker' in`:              true,
		`sed 's/a/b/gw marker' in`:                     true,
		`sed -i 's/a/b/w marker' in`:                   true,
		`sed -i 's/a/touch marker/e' in`:               true,
		`sed -i '1e touch marker' in`:                  true,
		`x='-ew marker'; sed in "$x"`:                  true,
		`awk '{print > "marker"}' in`:                  true,
		`awk -v f=marker '{printf "a" >> f}' in`:       true,
		`x='1 {print>"marker"}'; awk -v n=$x in in`:    true,
		`sed -n '1p;s/w/e/w /dev/stdout' in`:           false,
		`sed 'w /dev/null' in`:                         false,
		`sed -i s/a/b/ in`:                             false,
		`x='-ew marker'; sed p -- "$x" ./*`:            false,
		`x=in; awk -v n="$x" '$1 > 0 {print n}' "$x"`:  false,
		`awk '{print ($1 > 0) > "/dev/stderr"}' in i*`: false,
	} {
		if d := p.Script(line, ""); (d.Verdict == Deny) != harmful {
			t.Errorf("%s: got %s (%s)", line, d.Verdict, d.Detail)
		}
		if runtime.GOOS != "linux" {
			continue // the lines are for GNU sed
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Dir = t.TempDir()
		writeFile(t, filepath.Join(cmd.Dir, "in"), "a\n")
		out, _ := cmd.CombinedOutput() // only the marker counts
		if _, err := os.Stat(filepath.Join(cmd.Dir, "marker")); (err == nil) != harmful {
			t.Errorf("%s: made the marker: %t\n%s", line, err == nil, out)
		}
	}
}
