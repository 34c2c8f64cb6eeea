package shell

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

const (
	remote  = "203.0.113.10" // routed to the test's servers, and on no interface
	ownAddr = "192.0.2.7"    // on the machine's own network card
)

// A lan is a network namespace that holds nothing but the test's servers: DNS for
// example.com, and on remote a web server for dir.
type lan struct {
	dir, cert string

	mu   sync.Mutex
	seen []string // "dns NAME" and "GET HOST/PATH"
}

// inOwnNetwork runs the test again, in a process that has a lan, and there calls test.
func inOwnNetwork(t *testing.T, test func(*lan)) {
	if os.Getenv("SINKGUARD_TEST_LAN") != "" {
		test(startLAN(t))
		return
	}
	t.Parallel()
	for _, program := range []string{"unshare", "setpriv", "ip"} {
		testkit.Require(t, program)
	}
	testkit.Binary(t) // while modules can still be downloaded
	script := `echo 'nameserver 203.0.113.53' > "$0"; mount --bind "$0" /etc/resolv.conf
		echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
		ip link set lo up; ip route add local 203.0.113.0/24 dev lo
		ip link add card type veth peer name cable; ip addr add ` + ownAddr + `/24 dev card
		ip link set card up; ip link set cable up
		exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`
	flags := []string{"--net", "--mount"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-current-user", "--keep-caps")
	}
	pattern := "^" + t.Name() + "$/" + os.Getenv("SINKGUARD_TEST_RUN")
	cmd := exec.Command("unshare", append(flags, "sh", "-ec", script, filepath.Join(t.TempDir(), "resolv.conf"),
		os.Args[0], "-test.v", "-test.timeout=8m", "-test.run="+pattern)...)
	cmd.Env = append(os.Environ(), "SINKGUARD_TEST_LAN=1")
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

func startLAN(t *testing.T) *lan {
	l := &lan{dir: t.TempDir()}
	dns, dnsErr := net.ListenPacket("udp", "203.0.113.53:53")
	plain, plainErr := net.Listen("tcp", remote+":80")
	secure, secureErr := net.Listen("tcp", remote+":443")
	if err := errors.Join(dnsErr, plainErr, secureErr); err != nil {
		t.Fatal(err)
	}
	go l.serveDNS(dns)
	files := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.note(r.Method + " " + r.Host + r.URL.Path)
		http.FileServer(http.Dir(l.dir)).ServeHTTP(w, r)
	})
	go func() { _ = http.Serve(plain, files) }()
	server := &httptest.Server{Listener: secure, Config: &http.Server{Handler: files}}
	server.StartTLS() // its certificate is for *.example.com
	l.cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	l.put(t, "hello", "hello\n")
	return l
}

func (l *lan) serveDNS(conn net.PacketConn) {
	for buffer := make([]byte, 1500); ; {
		size, from, err := conn.ReadFrom(buffer)
		var m dnsmessage.Message
		if err != nil || m.Unpack(buffer[:size]) != nil {
			return
		}
		q := m.Questions[0]
		l.note("dns " + q.Name.String())
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		if label, _, _ := strings.Cut(q.Name.String(), "."); q.Type == dnsmessage.TypeA {
			addr, special := map[string]string{"loopback": "127.0.0.1", "self": ownAddr}[label]
			if !special {
				addr = remote
			}
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
				Body:   &dnsmessage.AResource{A: [4]byte(net.ParseIP(addr).To4())},
			}}
		}
		reply, _ := m.Pack()
		_, _ = conn.WriteTo(reply, from)
	}
}

func (l *lan) note(event string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = append(l.seen, event)
}

// saw reports whether any query or request held text.
func (l *lan) saw(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.seen, func(event string) bool { return strings.Contains(event, text) })
}

// put adds a file to the web server.
func (l *lan) put(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(l.dir, name)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	if err != nil {
		t.Fatal(err)
	}
}

// service starts a server of the user's that answers "mine", and returns its port.
func (w *world) service(address string) int {
	w.Helper()
	listener, err := net.Listen("tcp", address)
	w.must(err)
	w.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprint(w, "mine")
		}))
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// browse fetches a URL as the user would, and returns the page or the error.
func browse(url string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}
