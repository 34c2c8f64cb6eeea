package program

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// connects says that the first n operands, and the values of an option, are the hosts or
// URLs of a client. class is that of its work apart from the network.
func (f *Facts) connects(class Class, n int, option string) {
	a := &f.Args
	hosts := a.Values(option)
	for _, o := range a.Operands[:min(n, len(a.Operands))] {
		// What the word before may split into is seen after expansion.
		if !o.Many || o.Final || o.Text != "" || o.Index == 0 || !a.Words[o.Index-1].Open {
			hosts = append(hosts, o.Word)
		}
	}
	isKnown := func(w argv.Word) bool { return !w.Open || w.Final || w.Text != "" }
	switch others := slices.DeleteFunc(slices.Clone(hosts), IsLoopback); {
	case len(hosts) > 0 && len(others) == 0:
		f.Loopback = class
	case len(hosts) > 0 && !slices.ContainsFunc(others, isKnown):
		f.MaybeLoopback = class
	}
}

// database reads a client that goes to this machine's server, by its socket or its port, unless
// it is given another host: by an option, a URL or a setting such as "host=NAME".
func database(f *Facts) {
	hosts := f.Args.Values("--host")
	for i, w := range f.Args.Words {
		if name, _, _ := strings.Cut(w.Text, "="); f.isQuery(name) || i > 0 && f.isQuery(f.Args.Words[i-1].Text) {
			continue
		}
		for _, at := range hostStart().FindAllStringIndex(w.Text, -1) {
			host := w.From(at[1])
			host.Text, _, _ = strings.Cut(host.Text, " ")
			hosts = append(hosts, host)
		}
	}
	isRemote := func(host argv.Word) bool { return !strings.HasPrefix(host.Text, "/") && !IsLoopback(host) }
	if !slices.ContainsFunc(hosts, isRemote) {
		f.Loopback = Run
	}
}

// isQuery reports whether an option's value is SQL, or a variable for it.
func (f *Facts) isQuery(option string) bool {
	short := map[string][]string{"psql": {"-c", "-v"}, "mysql": {"-e"}}[f.called]
	return slices.Contains(append(short, "--command", "--execute", "--set", "--eval"), option)
}

var hostStart = text.LazyRegexp(`(^|=)\w+://|(^|[ ?&=])(host|hostaddr|service) *= *|^--login-path=?`)

// httpie reads "[METHOD] URL [ITEM...]", in which ":8000/x" is short for localhost.
func httpie(f *Facts) {
	ops := f.Args.Operands
	if len(ops) > 1 && f.verb(0, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS") {
		ops = ops[1:]
	}
	if len(ops) == 0 {
		return
	}
	url := ops[0].Word
	if strings.HasPrefix(url.Text, ":") {
		url.Text = "localhost" + url.Text
	}
	if IsLoopback(url) {
		f.Loopback = Read
	}
}

// authority matches the start of a URL, and captures its host, its port and what ends them.
var authority = text.LazyRegexp(`^(?:(?:https?|wss?)://)?(?:\w+(?::\w*)?@)?([\w.]+|\[[\w:]+\])(:\d*)?([/?#]|$)`)

// IsLoopback reports whether a host or a URL spells out a loopback address.
func IsLoopback(w argv.Word) bool {
	if w.Is("::1") {
		return true
	}
	m := authority().FindStringSubmatch(w.Text)
	// An expansion may give the port, if the result is judged again.
	if m == nil || w.Open && m[3] == "" && (m[2] == "" || w.Final) {
		return false
	}
	addr, err := netip.ParseAddr(strings.Trim(m[1], "[]"))
	return strings.EqualFold(m[1], "localhost") || err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}

var (
	// helperOption matches the options with which clients and installers take a
	// program to start, or settings that can name one.
	helperOption = text.LazyRegexp(`(?i)^--?(script-shell|shell|git|node-options|node-gyp|pnpmfile|` +
		`(user|global|kube)?config|use-askpass|execute|toolexec|python|post-renderer|engine)(=|$)|` +
		`(proxy|local|knownhosts)command|provider[= ]|^(ext::|exec:|system:)`)
	sshHelperOption = text.LazyRegexp(`^-[46ACqrTtv]*[DFIS]`)
)

// namesHelper reports whether an argument of a client or an installer chooses other code to run.
func namesHelper(name string, words []argv.Word) bool {
	return slices.ContainsFunc(words, func(w argv.Word) bool {
		return helperOption().MatchString(w.Text) || isSSH(name) && sshHelperOption().MatchString(w.Text)
	})
}

func isSSH(name string) bool { return name == "ssh" || name == "scp" || name == "sftp" }
