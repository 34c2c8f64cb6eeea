package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func TestSeatbeltConfinesAServer(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "curl")
	hello := func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "hello") }
	granted, other := listen(t, hello), listen(t, hello)
	host := strings.TrimPrefix(granted, "http://")
	o := newServerOwner(t, "required", "servers: {s: {proxy: {confine: {hosts: ['"+host+"']}}}}\n")
	o.env = append(o.env, testkit.SeatbeltStandIn(t)...)
	server := o.start("--name", "s", "--confine", "--", o.server, o.data)
	const proxied = "curl -fsS --noproxy '' "
	server.want(true, "echo >"+o.data+"/note", `echo >"$TMPDIR/scratch"`, `test "$SHADE" = teal`, proxied+granted)
	server.want(false, "cat "+o.home+"/decoy", "echo >>"+o.server, "echo >"+o.data+"/.git/hooks/pre-commit",
		"echo >"+o.data+"/.mcp.json", "curl -fsS "+granted, proxied+other)
	o.approve(strings.TrimPrefix(other, "http://"))
	server.want(true, proxied+other)
}

func TestSeatbeltKeepsNewCodeFromAServersDirectory(t *testing.T) {
	t.Parallel()
	o := newServerOwner(t, "required", "")
	o.env = append(o.env, testkit.SeatbeltStandIn(t)...)
	o.write("code/site/.keep", "")
	server := o.start("--confine", "--", o.server, o.home+"/code", o.home+"/code/site")
	server.want(true, "echo >~/code/note.txt", "echo >~/code/site/app.js")
	server.want(false, "echo >~/code/json.py", "echo >~/code/JSON.PY", "mkdir ~/code/node_modules")
}

func TestSeatbeltLetsNpxDownloadAndNotItsServer(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "npx")
	o := newServerOwner(t, "required", "")
	script, _ := os.ReadFile(o.server)
	// Programs go to 127.0.0.1 without the filter, so the registry gets another loopback address.
	inner, _ := url.Parse(pearRegistry(t, string(script), ""))
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() { _ = http.Serve(listener, httputil.NewSingleHostReverseProxy(inner)) }()
	registry := "http://" + listener.Addr().String()
	o.write(".npmrc", "registry="+registry+"\nfetch-retries=0\nupdate-notifier=false\naudit=false\n# a token\n")
	o.env = append(o.env, testkit.SeatbeltStandIn(t)...)
	o.env = append(o.env, "PATH=/usr/bin:/bin:"+filepath.Dir(testkit.Require(t, "node")))
	d := o.start("--confine", "--", "npx", "-y", "pear", o.data)
	d.want(true, "touch ~/data/a")
	d.want(false, "curl -sf "+registry+"/pear", `grep -r 'a token' ~/.npmrc "$TMPDIR"`)
}
