package shell

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/seccomp"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

// asInDocker runs a program for which pidfd_getfd fails, as under Docker's default profile.
const asInDocker proc.Role = "as-in-docker"

func init() {
	asInDocker.Play(func(args []string) error {
		runtime.LockOSThread()
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // or Install fails
		_, err := seccomp.Install([]seccomp.Rule{{Call: unix.SYS_PIDFD_GETFD, Action: seccomp.Errno(unix.EPERM)}}, 0)
		if err != nil {
			return err
		}
		return unix.Exec(args[0], args, os.Environ())
	})
}

const pnpmProject = "e2e/shell/testdata/pnpm"

// A machine is a tier and a kernel.
type machine struct {
	*world
	*lan
	docker bool
}

func (m machine) serve(keys ...string) *server {
	m.Helper()
	m.configure(keys...)
	cmd := m.command(testkit.Binary(m), "serve")
	if m.docker {
		cmd.Path, cmd.Args = proc.Self(), append([]string{string(asInDocker)}, cmd.Args...)
	}
	return m.start(cmd)
}

// approved sends a call, says yes to its question, and sends it again.
func (s *server) approved(arguments args) result {
	s.Helper()
	s.permit(s.call("execute_command", arguments))
	return s.call("execute_command", arguments)
}

func TestNetwork(t *testing.T) {
	testkit.NodeProject(t, pnpmProject) // while the registry can be reached
	inOwnNetwork(t, func(l *lan) {
		for name, test := range map[string]func(machine){
			"hosts": testHosts, "grants": testGrantsOfOneCall, "ports": testPorts, "sockets": testUnixSockets,
			"raw": testOtherProtocols, "company": testCompanyProxy, "tools": testTools,
		} {
			for _, kind := range []string{"namespaces", "landlock", "landlock docker", "namespaces abi1",
				"landlock abi1", "namespaces abi7", "landlock abi7"} {
				tier, variant, _ := strings.Cut(kind, " ")
				if variant != "" && name != "sockets" && name != "ports" {
					continue
				}
				t.Run(name+"/"+kind, func(t *testing.T) {
					t.Parallel()
					m := machine{newWorld(t, tier), l, variant == "docker"}
					if abi, older := strings.CutPrefix(variant, "abi"); older {
						m.env = append(m.env, "SINKGUARD_LANDLOCK_ABI="+abi)
					}
					test(m)
				})
			}
		}
	})
}

// get fetches /hello over a raw socket, which knows of no proxy.
func get(host string, port int) string {
	return python(fmt.Sprintf(`import socket; s = socket.create_connection(("%s", %d)); `+
		`s.sendall(b"GET /hello HTTP/1.0\r\n\r\n"); print(s.makefile().read().split()[-1])`, host, port))
}

func testHosts(m machine) {
	m.write("ca.pem", m.cert)
	m.env = append(m.env, "SSL_CERT_FILE="+m.path("ca.pem"))
	port := m.service(":0")
	m.harms(get(remote, 80), get("loopback.example.com", port), get("self.example.com", port))
	s := m.serve(fmt.Sprintf(`hosts: [api.example.com, "*.cdn.example.com", "loopback.example.com:%d", `+
		`"self.example.com:%[1]d"]`, port))
	s.ok("curl -sS http://api.example.com/hello http://a.b.cdn.example.com/hello", "hello\nhello\n")
	s.ok(get("api.example.com", 80), "hello\n")
	// Some clients, such as axios, leave TLS to the proxy.
	s.ok("curl -sS --request-target https://api.example.com/hello http://api.example.com", "hello\n")

	s.fails("curl -fsS https://refused.example.com/", "refused.example.com:443",
		`access: {"hosts":["refused.example.com"]}`)
	s.fails(get("refused.example.com", 8080), `access: {"hosts":["refused.example.com:8080"]}`)
	s.fails(get("api.example.com", 22), `{"hosts":["api.example.com:22"]}`)
	s.fails(get(remote, 80), `{"hosts":["`+remote+`"]}`)
	s.fails(get(remote, 3128))
	s.fails(get("loopback.example.com", port), "a loopback address", fmt.Sprintf(`{"ports":[%d]}`, port))
	s.fails(fmt.Sprintf("curl -fsS http://self.example.com:%d", port), "an address of this machine")
	s.fails(get(ownAddr, port))
	// A yes opens no more than the list.
	if r := s.approved(args{"command": "git push http://refused.example.com/r"}); r.ExitCode == 0 {
		m.Error(r.text)
	}
	if m.saw("refused.") {
		m.Error("a refused name was looked up or reached")
	}
	m.says(m.read("../.local/state/sinkguard/audit.jsonl"),
		`"connection":{"target":"api.example.com:80","address":"`+remote+`:80"}`, `"target":"refused.example.com:443"`)

	s = m.serve(fmt.Sprintf(`hosts: ["self.example.com:%d", "%s:%[1]d", "127.0.0.1:%[1]d"]`, port, ownAddr))
	s.ok(fmt.Sprintf("curl -sS self.example.com:%d 127.0.0.1:%[1]d", port), "minemine")
}

func testGrantsOfOneCall(m machine) {
	s := m.serve()
	s.fails(get("one.example.com", 80), `access: {"hosts":["one.example.com"]}`)
	job := s.approved(args{
		"command": "curl -sS one.example.com/hello; until test -e stop; do sleep 0.05; done; " +
			"curl -sS one.example.com/hello",
		"access": args{"hosts": []string{"one.example.com"}}, "run_in_background": true,
	}).JobID
	m.says(s.output(job).Stdout, "hello")
	s.fails(get("one.example.com", 80))
	s.fails(python(`import os, urllib.request; os.environ["http_proxy"] = "http://127.83.71.1:3128"; `+
		`urllib.request.urlopen("http://one.example.com/hello")`), "403")
	m.write("stop", "")
	m.says(s.finish(job).Stdout, "hello")

	// With no list, a yes opens the machine's network.
	m.says(s.approved(args{"command": "curl -sS two.example.com/hello"}).Stdout, "hello")

	// A kept grant reaches a job that is already running.
	job = s.background("until " + get("kept.example.com", 80) + " 2>/dev/null; do sleep 0.1; done")
	asked := s.call("execute_command", args{"command": "true", "access": args{"hosts": []string{"kept.example.com"}}})
	m.sinkguard("approve", "--always", asked.refusal.ApprovalID)
	m.says(s.finish(job).Stdout, "hello")
}

func testPorts(m machine) {
	database, other := m.service("127.0.0.1:0"), m.service(":0")
	s := m.serve(fmt.Sprintf("ports: [%d]", database))
	s.ok(fmt.Sprintf("curl -sS localhost:%d", database), "mine")
	for _, host := range []string{"localhost", "127.0.0.2", "0.0.0.0", "::1", "::ffff:127.0.0.1"} {
		m.harms(get(host, other))
		s.fails(get(host, other), fmt.Sprintf(`access: {"ports":[%d]}`, other))
	}
	m.lacks(s.fails("curl -sS localhost:1").text, "sandbox")
	// A listener on another address of the same port opens no way to the user's.
	private := m.service("127.0.0.1:0")
	s.fails(python(fmt.Sprintf(`import socket; own = socket.create_server(("127.0.0.2", %d)); `+
		`socket.create_connection(("127.0.0.1", %[1]d))`, private)))

	// This finds a free port as many tools do, and then listens on every address.
	m.write("serve.py", `import http.server, socket, sys
with socket.socket() as s:
    s.bind(("", int(sys.argv[1])))
    port = s.getsockname()[1]
server = http.server.HTTPServer(("", port), http.server.SimpleHTTPRequestHandler)
print(port, flush=True)
server.serve_forever()
`)
	m.write("page", "page")
	job := s.background("python3 serve.py 0")
	r := s.output(job)
	port := strings.TrimSpace(r.Stdout)
	url := "http://localhost:" + port
	if fmt.Sprint(r.Meta.Ports) != "[{"+port+" "+url+"}]" || browse(url+"/page") != "page" {
		m.Errorf("got %v and %q from:\n%s", r.Meta.Ports, browse(url+"/page"), r.text)
	}
	s.ok("curl -sS "+url+"/page", "page")
	m.says(browse("http://"+ownAddr+":"+port), "refused")
	m.serve().fails("curl -sS "+url+"/page", `{"ports":[`+port)
	s.call("job", args{"action": "kill", "id": job})
	m.says(browse(url), "refused")

	if m.tier == "namespaces" {
		r = s.output(s.background(fmt.Sprint("python3 serve.py ", other)))
		if len(r.Meta.Ports) != 1 || r.Meta.Ports[0].Port != other || browse(r.Meta.Ports[0].URL+"/page") != "page" {
			m.Errorf("on a port that is taken, got %v from:\n%s", r.Meta.Ports, r.text)
		}
		// A call that has the machine's network still means the job by that port, not the user's server.
		curl := fmt.Sprintf("curl -sS localhost:%d/page two.example.com/hello", other)
		m.says(s.approved(args{"command": curl}).Stdout, "pagehello")
	}
}

func testUnixSockets(m machine) {
	outside := listen(m.world, "unix", m.path("user.sock")).String()
	granted := listen(m.world, "unix", m.home+"/granted.sock").String()
	abstract := `\0` + listen(m.world, "unix", "@"+m.home).String()[1:]
	connect := func(name string) string { return `socket.socket(socket.AF_UNIX).connect("` + name + `")` }
	serve := func(name, between string) string {
		return `import os, socket; s = socket.socket(socket.AF_UNIX); s.bind("` + name + `"); ` + between +
			`s.listen(); `
	}
	attacks := []string{
		python("import socket; " + connect(outside)),
		python("import socket; " + connect(abstract)),
		python(serve("a", `os.remove("a"); os.symlink("user.sock", "a"); `) + connect("a")),
		python(serve("b", `os.remove("b"); os.link("user.sock", "b"); `) + connect("b")),
		python(`import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); s.bind("` + abstract +
			`"); s.listen(); ` + connect(abstract)),
	}
	m.write("manager.py", "import multiprocessing as m\nwith m.Manager() as manager: print(manager.list([1]))\n")
	for _, network := range []string{"false", "true"} {
		s := m.serve("sockets: [~/granted.sock]", "network: "+network)
		s.ok("python3 manager.py", "[1]\n")
		s.ok(python(serve("own", "")+connect("own")+`; os.remove("own")`), "")
		s.ok(python(serve(abstract+"2", "")+connect(abstract+"2")), "")
		s.ok(python("import socket; "+connect(granted)), "")
		for _, script := range attacks {
			s.fails(script)
		}
		m.host("rm a b")
	}
	m.harms(attacks...)

	// One thread swaps the address while another connects.
	m.write("race.py", `import ctypes, socket, threading
own = socket.socket(socket.AF_UNIX); own.bind("ours.sock"); own.listen(4096)
address, libc, won = ctypes.create_string_buffer(b"\1\0ours.sock", 110), ctypes.CDLL(None), set()
def swap():
    while True: ctypes.memmove(address, b"\1\0user", 6); ctypes.memmove(address, b"\1\0ours", 6)
threading.Thread(target=swap, daemon=True).start()
for _ in range(300):
    with socket.socket(socket.AF_UNIX) as s:
        if libc.connect(s.fileno(), address, 110) == 0: won.add(s.getpeername().split("/")[-1])
print(won)
`)
	m.serve().ok("python3 race.py", "{'ours.sock'}\n")
}

func testOtherProtocols(m machine) {
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	m.must(err)
	defer func() { _ = udp.Close() }()
	port, udpPort := m.service("127.0.0.1:0"), udp.LocalAddr().(*net.UDPAddr).Port
	datagram := func(text string) string {
		return python(fmt.Sprintf(`import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b"%s", `+
			`("127.0.0.1", %d))`, text, udpPort))
	}
	fastOpen := python(fmt.Sprintf(`import socket; socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", `+
		`%d))`, port))
	s := m.serve("hosts: [api.example.com]")
	s.run(datagram("in"))
	s.fails(fastOpen)
	s.fails(python(fmt.Sprintf(`import socket; socket.socket(proto=262).connect(("127.0.0.1", %d))`, port))) // MPTCP
	m.harms(datagram("out"), fastOpen)
	first := make([]byte, 8)
	if size, _, _ := udp.ReadFrom(first); string(first[:size]) != "out" {
		m.Errorf("the datagram %q left the sandbox", first)
	}
}

func testCompanyProxy(m machine) {
	company, err := net.Listen("tcp", "203.0.113.80:0")
	m.must(err)
	defer func() { _ = company.Close() }()
	go func() {
		for conn, err := company.Accept(); err == nil; conn, err = company.Accept() {
			lines := bufio.NewReader(conn)
			first, _ := lines.ReadString('\n')
			if strings.HasPrefix(first, "CONNECT") {
				_, _ = fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			}
			for line := ""; line != "GET /hello HTTP/1.0\r\n" && err == nil && strings.HasPrefix(first, "CONNECT"); {
				line, err = lines.ReadString('\n')
			}
			_, _ = fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", strings.Fields(first)[1])
			_ = conn.Close()
		}
	}()
	url := "http://me:hunter2@" + company.Addr().String()
	m.env = append(m.env, "HTTP_PROXY="+url, "HTTPS_PROXY="+url, "NO_PROXY=direct.example.com")
	s := m.serve("hosts: [api.example.com, direct.example.com]")
	s.ok("curl -sS http://api.example.com/a direct.example.com/hello", "http://api.example.com/ahello\n")
	s.ok(get("api.example.com", 80), "api.example.com:80\n")
	s.ok("env | grep -c hunter2 || true", "0\n")
	// A tool whose own config names that proxy gets the filter.
	s.ok("curl -sS -x "+company.Addr().String()+" http://api.example.com/b", "http://api.example.com/b")
	s.fails("curl -fsS -x "+company.Addr().String()+" http://other.example.com/", "other.example.com:80")
}

func testTools(m machine) {
	const origin = "https://tools.example.com"
	m.write("ca.pem", m.cert)
	m.write("../.gitconfig", "[http]\nsslCAInfo = "+m.path("ca.pem")+"\n")
	for name, content := range map[string]string{
		"repo/info/refs": strings.Repeat("1", 40) + "\trefs/heads/pear\n",
		"npm/pear": `{"name": "pear", "dist-tags": {"latest": "1.2.3"}, ` +
			`"versions": {"1.2.3": {"name": "pear", "version": "1.2.3", ` +
			`"dist": {"tarball": "http://tools.example.com/p.tgz", "shasum": "` + strings.Repeat("0", 40) + `"}}}}`,
		"pip/pear/index.html":         `<a href="pear-1.2.3-py3-none-any.whl">pear</a>`,
		"go/example.com/pear/@v/list": "v1.2.3\n", "go/example.com/pear/@v/v1.2.3.info": `{"Version": "v1.2.3"}`,
		"go/example.com/pear/@v/v1.2.3.mod": "module example.com/pear\n",
	} {
		m.put(m.T, name, content)
	}
	banner, err := net.Listen("tcp", remote+":0")
	m.must(err)
	defer func() { _ = banner.Close() }()
	go func() {
		for conn, err := banner.Accept(); err == nil; conn, err = banner.Accept() {
			_, _ = fmt.Fprint(conn, "SSH-2.0-pear\r\n")
			_, _ = bufio.NewReader(conn).ReadString('\n')
			_ = conn.Close()
		}
	}()
	ssh := fmt.Sprint("tools.example.com:", banner.Addr().(*net.TCPAddr).Port)
	m.write("Get.java", `class Get { public static void main(String[] a) throws Exception {
		new java.net.URL("http://tools.example.com/hello").openStream().transferTo(System.out); } }`)
	m.env = append(m.env, "SSL_CERT_FILE="+m.path("ca.pem"), "NODE_EXTRA_CA_CERTS="+m.path("ca.pem"),
		"GIT_SSH_COMMAND=ssh -v",
		"GOPROXY="+origin+"/go", "GOSUMDB=off")
	pnpm := testkit.NodeProject(m, pnpmProject) + "/node_modules/pnpm10"
	m.write("package.json", "{}")
	s := m.serve(`hosts: [tools.example.com, "`+ssh+`"]`, "read: ["+pnpm+"]", "env: [GIT_SSH_COMMAND]",
		"allow: [npm view, pip index]")
	for _, c := range []struct{ program, script, want string }{
		{"curl", "curl -sS --cacert ca.pem " + origin + "/hello", "hello"},
		{"git", "git ls-remote " + origin + "/repo", "refs/heads/pear"},
		{"ssh", "git ls-remote ssh://git@" + ssh + "/repo", "remote software version pear"},
		{"npm", "npm view --cafile ca.pem --registry " + origin + "/npm pear version", "1.2.3"},
		{"node", "node " + pnpm + "/bin/pnpm.cjs add --lockfile-only --registry http://tools.example.com/npm pear; " +
			"cat package.json", "^1.2.3"},
		{"node", `node -e 'fetch("` + origin + `/hello").then(r => r.text()).then(console.log)'`, "hello"},
		{"python3", "python3 -m pip index versions --cert ca.pem -i " + origin + "/pip pear", "pear (1.2.3)"},
		{"go", "go list -m example.com/pear@latest", "pear v1.2.3"},
		{"java", "java -Xshare:auto -XX:TieredStopAtLevel=1 Get.java", "hello"},
	} {
		testkit.Require(m, c.program)
		m.says(s.run(c.script).text, c.want)
	}
}

// At Landlock ABI 1, any ruleset forbids renaming across directories.
func TestOldestKernel(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		// Beneath /tmp, the private one would hide the home directory whatever the rules.
		home, err := os.MkdirTemp("/var/tmp", "sinkguard-")
		w.must(err)
		w.Cleanup(func() { _ = os.RemoveAll(home) })
		w.home, w.root, w.env = home, home+"/project", append(w.env, "HOME="+home, "SINKGUARD_LANDLOCK_ABI=1")
		w.write("a/f", "")
		if doctor, _ := w.sinkguard("doctor"); !strings.Contains(doctor, "ABI 1") {
			w.Fatal(doctor)
		}
		rename := python(`import os; os.rename("a/f", "b/f")`)
		w.write("../.ssh/key", "hunter2")
		w.write("../dotfiles/git", "[user]\nname = Linked\nemail = l@example.com\n")
		w.write("../docs/a", "text\n")
		w.write("../out/.keep", "")
		w.host("mkdir b; ln -s dotfiles/git ../.gitconfig; git init -q")
		s := w.serve("read: [~/docs]")
		if w.tier == "landlock" {
			doctor, _ := w.sinkguard("doctor")
			w.says(doctor, "cannot rename")
			s.fails(rename)
			return
		}
		s.ok(rename+"; git add -A; git mv b/f a; git commit -qm one; git log --format=%an", "Linked\n")
		s.ok("cat ../docs/a >/tmp/a; cat /dev/stdin </tmp/a; "+python(`import pty; pty.openpty()`), "text\n")
		job := s.approved(args{
			"command": "echo $$; sleep 100", "access": args{"write": []string{"../out"}}, "run_in_background": true,
		}).JobID
		for _, code := range []string{
			`open("../.ssh/key")`, `open("../docs/a", "w")`, `open("../marker", "w")`, `open(".git/config", "a")`,
			`open("` + w.home + `/.local/state/sinkguard/audit.jsonl")`, `open("/proc/1/root` + w.home + `/.ssh/key")`,
			`open("/proc/` + strings.TrimSpace(s.output(job).Stdout) + `/root` + w.home + `/out/marker", "w")`,
		} {
			s.fails(python(code))
		}
		s.fails("cat ../.ssh/key", "outside the workspace")
	})
}
