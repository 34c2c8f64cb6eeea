package e2e

import (
	"fmt"
	"net/http"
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
