package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

func (p *person) awaitNotice(verdict string, parts ...string) {
	p.t.Helper()
	await(p.t, verdict+" in activity", func() bool {
		return slices.ContainsFunc(p.activity(), func(f finding) bool {
			return f.Verdict == verdict && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(f.Why, part) })
		})
	})
}

func TestRunningProxyFollowsItsConfig(t *testing.T) {
	for _, mode := range []string{"single", "merged"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := newPerson(t, "")
			args, prefix := append([]string{"--name", "s"}, answersAll...), ""
			if mode == "merged" {
				list := filepath.Join(p.dir, "servers.json")
				entry := `{"mcpServers":{"s":{"command":"` + testkit.Build(t, unsafeserver.Package) + `"}}}`
				if err := os.WriteFile(list, []byte(entry), 0o644); err != nil {
					t.Fatal(err)
				}
				args, prefix = []string{"--servers", list}, "s__"
			}
			c := testkit.Start(t, p.command("proxy", args...))
			refuses := func(value string) bool {
				reply := c.Request("tools/call", map[string]any{"name": prefix + "t", "arguments": map[string]string{"v": value}})
				return strings.Contains(reply.Line, "sinkguard/refusal")
			}
			if refuses("a;b") {
				t.Fatal("refused with no rules")
			}
			p.edit("servers: {s: {guard: {tools: {" + prefix + "t: {shell_args: [v]}}}}}")
			await(t, "the new rule", func() bool { return refuses("a;b") })

			for typo, config := range map[string]string{"config.yaml:": "guard: [", "shel_args": "servers: {s: {guard: {shel_args: [v]}}}"} {
				p.edit(config)
				p.awaitNotice("config_error", "last good", typo)
				if !refuses("a;b") || refuses("plain") {
					t.Errorf("after %q, the last good config does not hold", config)
				}
			}

			p.edit("proxy: {tools: {deny: [t]}}\naudit: {max_size: 1GiB}")
			p.awaitNotice("restart_needed", "audit, proxy.tools")
			if !refuses("plain") {
				t.Error("a tool that is now left out is still called")
			}
			p.edit("")
			await(t, "the end of the rules", func() bool { return !refuses("a;b") })
		})
	}
}

func TestWatchedProxyPicksUpANewConfigAndKeptRules(t *testing.T) {
	t.Parallel()
	p, home := newPerson(t, ""), testkit.TempDir(t)
	p.env = append(p.env, "XDG_CONFIG_HOME="+home, "XDG_STATE_HOME="+home)
	p.state = filepath.Join(home, "sinkguard")
	p.edit("")
	cmd := exec.Command(testkit.Binary(t), append([]string{"proxy", "--watch", "--name", "s", "--"}, splicing(t, "node")...)...)
	cmd.Dir, cmd.Env = p.dir, p.env
	testkit.NonRoot(t, cmd)
	c := testkit.Start(t, cmd)
	stopped := func(tool, value string) bool { return c.Call(tool, map[string]string{"value": value}).IsError }

	if !stopped("words", "blink | tr a-z A-Z") {
		t.Fatal("the pipe is not stopped")
	}
	await(t, "the record", func() bool { return p.latest().Verdict == "deny_injection" })
	if f := p.latest(); !slices.Equal(f.Excerpts, []string{"blink | tr a-z A-Z"}) {
		t.Errorf("activity shows %+v", f)
	}
	p.run("approve --always "+p.latest().ID, 0, "unwatched_args: [value]", "can run any command")
	if stopped("words", "blink | tr a-z A-Z") || !stopped("bare", "x; touch marker") || unsafeserver.Marked(t, p.dir) {
		t.Fatal("the rule does not hold for just its tool")
	}

	if err := os.WriteFile(filepath.Join(p.state, "config.yaml"), []byte("guard: {mode: warn}"), 0o644); err != nil {
		t.Fatal(err)
	}
	await(t, "warn mode", func() bool { return !stopped("bare", "x; touch marker") })
}

func TestRunningShellFollowsItsConfig(t *testing.T) {
	t.Parallel()
	p, outside := newPerson(t, ""), testkit.TempDir(t)
	for _, file := range []string{filepath.Join(outside, "notes"), filepath.Join(p.dir, "private")} {
		if err := os.WriteFile(file, []byte("pear"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	c := testkit.Start(t, p.command("serve"))
	c.Initialize()
	prints := func(command, want string) bool { return strings.Contains(testkit.Text(execute(c, command)), want) }
	// The policy cannot see these reads, so they show what the sandbox allows.
	read := func(path string) bool { return prints(`python3 -c 'print(open("`+path+`").read())'`, "pear") }
	if !prints("export KEPT=plum; uname", "Linux") || read(outside+"/notes") || !read("private") {
		t.Fatal("the default config does not hold")
	}

	p.edit("shell: {deny: [uname], hide: [private], read: [" + outside + "], sandbox: landlock}")
	p.awaitNotice("restart_needed", "the shell", "shell.sandbox")
	if prints("uname", "Linux") || !read(outside+"/notes") || read("private") || !prints("echo $KEPT", "plum") {
		t.Error("the edit does not hold, or the session was lost")
	}
	if f := p.latest(); !slices.ContainsFunc(p.activity("--server", "sinkguard"), func(f finding) bool {
		return f.Tool == "execute_command" && f.Verdict == "deny_command" && slices.Equal(f.Excerpts, []string{"uname"})
	}) {
		t.Errorf("activity lacks the refusal, and ends in %+v", f)
	}

	p.edit("shell: {profile: nonesuch}")
	p.awaitNotice("config_error", "nonesuch")
	if prints("uname", "Linux") {
		t.Error("a broken edit lifted a rule")
	}
	p.edit("shell: {ask: [uname]}")
	await(t, "the question", func() bool { return prints("uname", "APPROVAL_REQUIRED") })
	if read(outside+"/notes") || !read("private") {
		t.Error("a path that was taken out of the config is still granted or hidden")
	}
	prints("uname", "")
	p.run("approve --always "+p.latest().ID, 0, "allow: [uname]", "root: ")
	if !prints("uname", "Linux") {
		t.Error("the kept rule does not hold")
	}
}
