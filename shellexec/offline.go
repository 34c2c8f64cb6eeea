package shellexec

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A call with no hosts fails to look a name up, and so never reaches the host filter.
// What it wanted is guessed from what it prints.
var (
	offlinePhrases = []string{
		"network is unreachable", "could not resolve host", "temporary failure in name resolution",
		"name or service not known", "enetunreach", "eai_again", "getaddrinfo enotfound", "dial tcp: lookup",
		"unknownhostexception:", "unable to resolve host",
	}
	refusedPhrases = []string{"connection refused", "econnrefused", "couldn't connect to server"}

	hostInMessage = text.LazyRegexp(
		`(?i)(?:resolve host(?:name| address)?:? |eai_again |enotfound |lookup |exception: |host=|connect to )` +
			`['‘]?([\w.-]+)`)
	urlInMessage = text.LazyRegexp(`\b(https?|ssh|git)://(?:[^\s/@]*@)?([\w.-]+)(:\d+)?`)
	// portInMessage finds the port of "localhost:80" or "port 80".
	portInMessage = text.LazyRegexp(`(?:localhost:|127\.0\.0\.1:|::1\]?:|port[ =])(\d+)`)
)

// explainOffline is explainLine for a failure to connect.
func (c *call) explainOffline(m message) (note string, suspect bool) {
	switch {
	case c.grant.Network:
		return "", false
	case m.says("disabled by goproxy=off"):
		return "Go cannot download modules in this call. Run `go mod download` (or `go get MODULE`) by itself first.",
			true
	case m.says(offlinePhrases...):
		if host := c.hostIn(m.text); host != "" {
			return "commands cannot reach " + host + ". " + workspace.AskFor("hosts", host) +
				" For every call, they can add it to shell.hosts.", true
		}
		return "commands can reach only the hosts in shell.hosts. " + workspace.AskFor("hosts", "HOST"), true
	case m.says(refusedPhrases...) && (c.config.Tier == sandbox.Namespaces || m.failed):
		named := portInMessage().FindStringSubmatch(m.text)
		if named == nil {
			named = portInMessage().FindStringSubmatch(c.label)
		}
		const private = "localhost is private to this session, and a server that the user runs is not on it. "
		if named == nil && m.failed {
			return private + `To ask the user for one, send execute_command with access: {"ports":[PORT]}.`, true
		} else if named == nil {
			return "", true
		}
		if port, _ := strconv.Atoi(named[1]); listensOnMachine(port) { // too many digits match no socket
			return private + workspace.AskFor("ports", port) + " For every call, they can add it to shell.ports.", true
		}
		return "", true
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

// listensOnMachine reports whether the machine has a server on a port. The kernel's tables
// tell, so nothing is connected to.
func listensOnMachine(port int) bool {
	listening := regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A `, port))
	return slices.ContainsFunc([]string{"/proc/net/tcp", "/proc/net/tcp6"}, func(table string) bool {
		sockets, _ := os.ReadFile(table) // a machine may have no IPv6
		return listening.Match(sockets)
	})
}
