package shell

import (
	"net"
	"strings"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// aroundABI9 runs a test in each kernel tier, with and without Landlock's check of unix sockets.
func aroundABI9(t *testing.T, test func(w *world, kernelChecks bool)) {
	t.Parallel()
	for tier := range strings.FieldsSeq(kernelTiers) {
		t.Run(tier+"_abi7", func(t *testing.T) {
			w := newWorld(t, tier)
			w.env = append(w.env, "SINKGUARD_LANDLOCK_ABI=7")
			test(w, false)
		})
		t.Run(tier, func(t *testing.T) {
			if abi, _ := ll.LandlockGetABIVersion(); abi < 9 {
				t.Skip("this needs Linux 7.1")
			}
			test(newWorld(t, tier), true)
		})
	}
}

func connectTo(name string) string {
	return python(`import os, socket; socket.socket(socket.AF_UNIX).connect(os.path.expandvars("` + name + `"))`)
}

func sendTo(name string) string {
	return python(`import socket; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"x", "` + name + `")`)
}

func listenForDatagrams(w *world, name string) {
	w.Helper()
	conn, err := net.ListenPacket("unixgram", name)
	w.must(err)
	w.Cleanup(func() { _ = conn.Close() })
}

func TestALinkInAGrantedSocketsPlaceGrantsNothing(t *testing.T) {
	aroundABI9(t, func(w *world, _ bool) {
		listen(w, "unix", w.path("db"))
		listen(w, "unix", w.home+"/stream")
		listenForDatagrams(w, w.home+"/datagrams")
		s := w.serve("sockets: [db]")
		s.ok(connectTo("db"), "")
		for target, script := range map[string]string{"stream": connectTo("db"), "datagrams": sendTo("db")} {
			w.harms("ln -sf ~/"+target+" db", script)
			w.write(target+"/.mcp.json", "{}") // so that the next call is confined anew
			s.fails(script)
			w.serve("sockets: [db]").fails(script)
		}
	})
}

func TestDatagramSockets(t *testing.T) {
	aroundABI9(t, func(w *world, kernelChecks bool) {
		for _, name := range []string{w.path("mine"), w.path("granted"), "@" + w.home} {
			listenForDatagrams(w, name)
		}
		outside := []string{sendTo("mine"), sendTo(`\0` + w.home)}
		w.harms(outside...)
		for _, network := range []string{"false", "true"} {
			s := w.serve("network: " + network)
			for _, script := range outside {
				s.fails(script)
			}
		}
		s := w.serve("sockets: [granted]")
		s.ok(sendTo("granted"), "")
		own := python(`import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); ` +
			`s.bind("own"); s.connect("own"); s.send(b"x"); print(s.recv(1))`)
		if kernelChecks {
			s.fails(sendTo("mine"))
			w.serve().ok(own, "b'x'\n")
		} else {
			w.serve().fails(own, "no unix datagram sockets")
		}
	})
}

func TestARefusedSocketIsNamedAndCanBeGranted(t *testing.T) {
	aroundABI9(t, func(w *world, _ bool) {
		for _, name := range []string{w.path("db"), w.path("../run/db"), "@" + w.home} {
			w.write("../run/.keep", "")
			listen(w, "unix", name)
		}
		s := w.serveAsking("read: [~/run]")
		// Neither Python's message nor curl's has the path.
		for _, name := range []string{"db", "../run/db"} {
			denied := s.fails(connectTo(name), w.path(name)+" is a socket outside")
			w.says(s.prints(args{"command": connectTo(name), "access": w.advised(denied)}, "", "once"), "socket")
			s.fails(connectTo(name))
		}
		s.fails(connectTo(`\0`+w.home), "abstract socket")
		testkit.Require(w, "curl")
		w.write("get", "#!/bin/sh\ncurl -sS -m 9 --unix-socket db http://localhost/\n")
		s.fails("./get", w.path("db")+" is a socket outside")
	})
}

func TestJobsSocketsAreReachedWithAndWithoutTheNetwork(t *testing.T) {
	aroundABI9(t, func(w *world, _ bool) {
		const online = "git push 2>/dev/null; " // with no remote, it goes nowhere
		w.write("serve.py", `import os, socket, sys, time
held = [socket.create_server(name, family=socket.AF_UNIX)
        for name in (sys.argv[1], os.environ["TMPDIR"] + "/" + sys.argv[1], "\0" + os.getcwd() + sys.argv[1])]
print("ready", flush=True)
time.sleep(100)
`)
		s := w.serve()
		s.output(s.background("python3 serve.py a"))
		s.output(s.approved(args{"command": online + "python3 serve.py b 2>&1", "run_in_background": true}).JobID)
		for _, name := range []string{"a", "$TMPDIR/a", "b", "$TMPDIR/b"} {
			s.ok(connectTo(name), "")
			if r := s.approved(args{"command": online + connectTo(name)}); r.ExitCode != 0 {
				w.Errorf("%s, with the network: %s", name, r.text)
			}
		}
		w.serve().fails(connectTo("a"))

		// An abstract name of the job's is no way to the user's socket of that name.
		if w.tier == "namespaces" {
			listen(w, "unix", "@"+w.root+"a")
			w.says(s.approved(args{"command": online + connectTo(`\0`+w.root+"a")}).text, "PermissionError")
		}
	})
}
