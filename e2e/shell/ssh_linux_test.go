package shell

import (
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// serveSSH runs a server on loopback that lets in the key ~/.ssh/id, and returns its port. It is
// Dropbear, since installing OpenSSH's would start a service.
func (w *world) serveSSH() int {
	sshd := testkit.Require(w, "/usr/sbin/dropbear")
	w.host(`chmod go-w ~; mkdir -m 700 ~/.ssh ~/sshd; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id
		cp ~/.ssh/id.pub ~/.ssh/authorized_keys; dropbearkey -t ed25519 -f ~/sshd/key | grep ^ssh- > ~/sshd/key.pub`)
	// The account may have no shell, so a library gives sshd one that has.
	wrapper := "/usr/lib/" + w.host("printf %s $(uname -m)") + "-linux-gnu/libnss_wrapper.so"
	if _, err := os.Stat(wrapper); err != nil {
		testkit.Require(w, "the package libnss-wrapper")
	}
	w.host(`echo "git:x:$(id -u):$(id -g)::$HOME:/bin/sh" > ~/sshd/passwd; echo "git:x:$(id -g):" > ~/sshd/group`)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	w.must(err)
	w.Cleanup(func() { _ = listener.Close() })
	template := w.command(sshd, "-i", "-s", "-r", w.home+"/sshd/key")
	template.Env = []string{
		"LD_PRELOAD=" + wrapper, "NSS_WRAPPER_PASSWD=" + w.home + "/sshd/passwd",
		"NSS_WRAPPER_GROUP=" + w.home + "/sshd/group",
	}
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			file, _ := conn.File()
			cmd := *template
			cmd.Stdin, cmd.Stdout = file, file
			_ = cmd.Run() // the client reports a failure
			_, _ = file.Close(), conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestTheFirstPullOverSSH(t *testing.T) {
	asUser(t, func(w *world) {
		port := w.serveSSH()
		w.startAgent()
		// ssh finds its files by the account's home, and not by $HOME.
		w.host(fmt.Sprintf(`ssh-add -q ~/.ssh/id; git init -q ../up; git -C ../up commit -q --allow-empty -m one
			git config --global core.sshCommand \
				"ssh -F none -o BatchMode=yes -o IdentityFile=$HOME/.ssh/id -o UserKnownHostsFile=$HOME/.ssh/known_hosts"
			git init -q; git remote add origin ssh://git@127.0.0.1:%d$HOME/up; git remote add near file://$PWD`, port))
		hosts := fmt.Sprintf(`hosts: ["127.0.0.1:%d"]`, port)
		know := fmt.Sprintf(`echo "[127.0.0.1]:%d $(cat ~/sshd/key.pub)" > new; mv new ~/.ssh/known_hosts`, port)
		s, pull := w.serveAsking(hosts), args{"command": "git pull -q origin main"}
		r, _ := s.answering(pull, "once")
		w.says(r.text, "connect to it once")

		w.host(know)
		s.answering(args{"command": "git pull -q origin main; touch ran"}, "no")
		w.lacks(w.host("ls"), "ran")
		w.says(s.prints(pull, "", "session"), "ssh agent")
		w.says(w.host("git log --format=%s"), "one")
		w.host(know)
		s.prints(pull, "")
		s.prints(args{"command": "git fetch -q near; echo ${SSH_AUTH_SOCK:-none}"}, "none\n")
		s.fails("cat ~/.ssh/id")

		w.serveAsking(hosts, "read: [~/.ssh/id]").prints(pull, "")
		w.serve("hosts: [example.test]").fails("cat ~/.ssh/known_hosts")
	})
}
