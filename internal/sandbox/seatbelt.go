package sandbox

import (
	"cmp"
	_ "embed" // for the base profile
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// seatbeltBase is the start of every profile: what ordinary tools need, whatever the grants.
//
//go:embed seatbelt.sb
var seatbeltBase string

const seatbeltNetwork = `(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup (global-name "com.apple.networkd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// Wrap changes cmd so that sandbox-exec confines it by s, and then becomes the program.
func (s *Spec) Wrap(cmd *exec.Cmd) {
	rules, params := s.profile()
	args := []string{s.SandboxExec, "-p", rules}
	for i, value := range params {
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, value))
	}
	cmd.Path, cmd.Args = s.SandboxExec, slices.Concat(args, []string{"--", cmd.Path}, cmd.Args[1:])
}

// seatbeltCommand is [Command] for the Seatbelt tier. A role goes by argv[0], which only bash can set there.
func seatbeltCommand(spec Spec, role proc.Role, args ...string) *exec.Cmd {
	self, _ := os.Executable() // starting "" fails with a clear error
	spec.Read = append(slices.Clip(spec.Read), workspace.Resolve(self))
	cmd := role.Command()
	cmd.Path = "/bin/bash"
	cmd.Args = append([]string{cmd.Path, "--norc", "-c", `ulimit -c 0; exec -a "$0" "$@"`, string(role), self}, args...)
	spec.Wrap(cmd)
	return cmd
}

// profile returns s in Seatbelt's language, and the values of its parameters P0, P1 and so on.
// No path or name is in the text, so none needs quoting. The last rule that matches wins.
func (s *Spec) profile() (rules string, params []string) {
	var p profile
	p.WriteString(seatbeltBase + "\n")
	temp := s.Tier.TempDir(s.Temp)
	writable := append([]string{temp}, s.Write...)
	p.rule("allow file-read* file-clone", p.paths("(subpath %s)", s.Read, writable))
	p.rule("allow file-read*", p.paths("(require-all (vnode-type DIRECTORY) (subpath %s))", s.List))
	if s.Dir != "" { // getcwd reads it
		p.rule("allow file-read*", p.paths("(literal %s)", []string{s.Dir}))
	}
	p.rule("allow file-write* file-link", p.paths("(subpath %s)", writable))
	p.rule("allow network-bind network-inbound", p.paths("(local unix-socket (subpath %s))", writable))
	p.rule("allow network-outbound", p.paths("(remote unix-socket (subpath %s))", []string{temp}, s.Sockets))
	for _, port := range s.Ports {
		fmt.Fprintf(&p.Builder, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	if s.Network || s.HasHosts { // the service that checks certificates can fetch a URL
		p.rule("allow mach-lookup", []string{`(global-name "com.apple.trustd.agent")`})
	}
	if s.Network {
		p.WriteString(seatbeltNetwork)
	}

	// /System is readable, and the whole data volume has a second name beneath it.
	p.rule("deny file-read*", []string{`(subpath "/System/Volumes/Data")`})
	protect, hide := s.inAnyCase(s.ProtectNames), s.inAnyCase(s.HideNames, s.Hide...)
	p.rule("deny file-write* file-link", p.paths("(subpath %s)", s.Protect), p.matches(protect))
	p.rule("deny file-read* file-write* file-link file-clone", p.matches(hide))
	for _, name := range p.matches(s.WriteOnlyNames) {
		file := "(require-all (require-not (vnode-type DIRECTORY)) " + name + ")"
		p.rule("deny file-read* file-write-unlink file-link file-clone", []string{file})
	}
	p.rule("allow file-read-metadata", []string{`(subpath "/")`})
	p.rule("deny file-write-create file-write-unlink", p.matches(s.PinNames))
	p.rule("deny file-write-unlink", p.paths("(require-all (vnode-type DIRECTORY) (literal %s))", s.pinned(writable)))
	return p.String(), p.params
}

// pinned returns the directories that must stay in place: a rule holds for a name, and a rename
// is checked only on what is renamed. Those are the outermost grants, and all above an exception.
func (s *Spec) pinned(writable []string) []string {
	inside := func(path string) bool { return path != "/" && workspace.WithinAny(writable, filepath.Dir(path)) }
	dirs := slices.Concat(s.Pin, slices.DeleteFunc(slices.Clone(writable), inside))
	exceptions := slices.Concat(s.Pin, s.Protect, s.Hide)
	for _, m := range slices.Concat(s.ProtectNames, s.HideNames) {
		exceptions = append(exceptions, m.Dir+"/.") // the directory itself must stay too
	}
	for _, path := range exceptions {
		for dir := filepath.Dir(path); inside(dir); dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

var (
	// patternPart is an escape, a class or a letter of a regular expression.
	patternPart = text.LazyRegexp(`\\.|\[[^]]*\]|[a-zA-Z]`)
	// plainPattern is one that Seatbelt surely takes, within its limit of 1,024 bytes.
	plainPattern = text.LazyRegexp(`^[ -~]{1,850}$`)
)

// inAnyCase returns the matches and one for each path, each also in a form that ignores case
// beneath the nearest grant. To APFS, .ENV and .env are one file; to a rule they may not be.
func (s *Spec) inAnyCase(matches []workspace.Match, paths ...string) []workspace.Match {
	all, grants := slices.Clone(matches), slices.Concat(s.Read, s.Write)
	for _, path := range paths {
		all = append(all, workspace.Match{Dir: path})
	}
	for _, m := range all {
		given := m.Pattern
		for ; len(m.Dir) > 1 && !slices.Contains(grants, m.Dir) && m.Except == ""; m.Dir = filepath.Dir(m.Dir) {
			m.Pattern = "/" + regexp.QuoteMeta(filepath.Base(m.Dir)) + cmp.Or(m.Pattern, "(/.*)?$")
		}
		m.Pattern = patternPart().ReplaceAllStringFunc(m.Pattern, func(part string) string {
			if lower, upper := strings.ToLower(part), strings.ToUpper(part); (part == lower) != (part == upper) {
				return "(" + lower + "|" + upper + ")"
			}
			return part
		})
		if m.Pattern != given && m.Dir != "/" && plainPattern().MatchString(m.Pattern) {
			all = append(all, m)
		}
	}
	return all
}

// A profile is being written.
type profile struct {
	strings.Builder
	params []string
}

// rule writes nothing if there is no filter, since the rule would then hold for everything.
func (p *profile) rule(action string, filters ...[]string) {
	if all := slices.Concat(filters...); len(all) > 0 {
		fmt.Fprintf(&p.Builder, "(%s\n  %s)\n", action, strings.Join(all, "\n  "))
	}
}

func (p *profile) param(value string) string {
	i := slices.Index(p.params, value)
	if i < 0 {
		i, p.params = len(p.params), append(p.params, value)
	}
	return fmt.Sprintf(`(param "P%d")`, i)
}

func (p *profile) paths(format string, lists ...[]string) (filters []string) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...)))) {
		filters = append(filters, fmt.Sprintf(format, p.param(path)))
	}
	return filters
}

func (p *profile) matches(matches []workspace.Match) (filters []string) {
	for _, m := range matches {
		// The expression skips the directory by its depth, so its spelling and length do not matter.
		start := "^" + strings.Repeat("/[^/]+", strings.Count(strings.TrimSuffix(m.Dir, "/"), "/"))
		all := p.paths("(subpath %s)", []string{m.Dir})
		if m.Pattern != "" {
			all = append(all, "(regex "+p.param(start+m.Pattern)+")")
		}
		if m.Except != "" {
			all = append(all, "(require-not (regex "+p.param(start+m.Except)+"))")
		}
		all = append(all, p.paths("(require-not (subpath %s))", m.Open)...)
		filters = append(filters, "(require-all "+strings.Join(all, " ")+")")
	}
	return filters
}

// ProtectProject protects the built-in names in dir, and keeps the directories that hold some
// in place. open is left out of both. Without deep, it covers no project beneath dir.
func (s *Spec) ProtectProject(dir string, deep bool, gitControls, open []string) {
	for _, m := range append(workspace.ProtectedMatches(dir, deep), workspace.GitMatches(dir, deep, gitControls)...) {
		m.Open = open
		s.ProtectNames = append(s.ProtectNames, m)
	}
	holders := slices.DeleteFunc(workspace.HolderNames(), func(name string) bool {
		holder := filepath.Join(dir, name)
		return slices.ContainsFunc(open, func(path string) bool {
			return workspace.Within(path, holder) || workspace.Within(holder, path) && !workspace.Exists(holder)
		})
	})
	if len(holders) > 0 {
		s.PinNames = append(s.PinNames, workspace.NameMatch(dir, holders))
	}
}
