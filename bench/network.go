//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
)

// downloadCase fetches from a server on loopback, where the network hides none of the filter's cost.
func downloadCase(r *rig) (rows []row, err error) {
	const size = 200 << 20
	chunk := make([]byte, 1<<20)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for range size / len(chunk) {
			_, _ = w.Write(chunk) // curl reports a short download
		}
	}))
	defer origin.Close()
	path := r.path("home/hosts.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, "shell: {hosts: [%q]}", origin.Listener.Addr()), 0o600); err != nil {
		return nil, err
	}
	s := r.connect(r.path("sinkguard"), "serve", "--root", r.workspace, "--config", path)
	for _, c := range []struct{ label, options string }{
		{"Download of 200 MiB through the host filter, as a proxy", "--noproxy '' -p"},
		{"The same, with no proxy", ""},
	} {
		script := "curl -fsS " + c.options + " -o /dev/null -w %{size_download} " + origin.URL
		ours := s.trial(execute(script), succeeded, strconv.Itoa(size))
		direct := r.bash("curl -fsS -o /dev/null -w %{size_download} "+origin.URL, strconv.Itoa(size))
		more, err := compare(c.label, ours, "direct", direct, 1.5)
		if rows = append(rows, more...); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
