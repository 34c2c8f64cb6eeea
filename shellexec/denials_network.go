package shellexec

import (
	"cmp"
	"net"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A program with a resolver of its own fails to look a name up, and so never reaches the
// host filter. What it wanted is guessed from what it prints.
var (
	offlinePhrases = []string{
		"network is unreachable", "could not resolve host", "temporary failure in name resolution",
		"name or service not known", "enetunreach", "eai_again", "getaddrinfo enotfound", "dial tcp: lookup",
		"unknownhostexception:", "unable to resolve host", "nodename nor servname",
	}

	hostInMessage = text.LazyRegexp(
		`(?i)(?:resolve host(?:name| address)?:? |eai_again |enotfound |lookup |exception: |host=|connect to )` +
			`['‘]?([\w.-]+)`)
	urlInMessage = text.LazyRegexp(`\b(https?|ssh|git)://(?:[^\s/@]*@)?([\w.-]+)(:\d+)?`)
)

// explainOffline is explainLine for a failure to connect.
func (c *call) explainOffline(m message) (note string, suspect bool) {
	switch {
	case c.grant.Network || c.network.everRefused.Load():
		return "", false
	case m.says("disabled by goproxy=off"):
		return "Go cannot download modules in this call. Run `go mod download` (or `go get MODULE`) by itself first.",
			true
	case m.says(offlinePhrases...) && !c.config.brokered():
		return "the network is off. Send the command that needs it by itself, and the user is asked.", true
	case m.says(offlinePhrases...):
		if host := c.hostIn(m.text); host != "" {
			return "commands cannot reach " + host + ". " + workspace.AskFor("hosts", host) +
				" For every call, they can add it to shell.hosts.", true
		}
		return "commands can reach only the hosts in shell.hosts. " + workspace.AskFor("hosts", "HOST"), true
	}
	return "", false
}

// hostIn returns the entry for the host that a line complains of, or "". The port comes
// from a URL for that host, in the line or else in the script.
func (c *call) hostIn(line string) (entry string) {
	if named := hostInMessage().FindStringSubmatch(line); named != nil {
		entry = strings.TrimSuffix(named[1], ".")
	}
	port := ""
	if strings.HasPrefix(line, "ssh:") {
		port = ":22"
	}
	for _, url := range urlInMessage().FindAllStringSubmatch(line+"\n"+c.label, 20) {
		if entry == "" || entry == url[2] {
			entry, port = url[2], cmp.Or(url[3], map[string]string{"ssh": ":22", "git": ":9418"}[url[1]])
			break
		}
	}
	if ip := net.ParseIP(entry); ip.IsLoopback() || hostfilter.CheckHost(entry+port) != nil {
		return ""
	}
	return entry + port
}
