package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/proxy"
)

// Confinement returns what the named server may reach under --confine.
func (f *File) Confinement(server string) *proxy.Confinement {
	c := f.ProxyFor(server).Confine
	c.Landlock = f.Shell.Sandbox == "landlock"
	return &c
}

func (f *File) checkConfine(section string, c proxy.Confinement) error {
	var errs []error
	check := func(key string, i int, err error) {
		if err != nil {
			errs = append(errs, f.ErrorAt(fmt.Sprintf("%s.confine.%s[%d]", section, key, i), err))
		}
	}
	for i, path := range c.Read {
		check("read", i, checkFullPath(path))
	}
	for i, path := range c.Write {
		check("write", i, checkFullPath(path))
	}
	for i, host := range c.Hosts {
		check("hosts", i, hostfilter.CheckHost(host))
	}
	for i, port := range c.Ports {
		check("ports", i, hostfilter.CheckPort(port))
	}
	return cmp.Or(errs...)
}

func checkFullPath(path string) error {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "/") || strings.HasPrefix(path+"/", "~/") {
		return nil
	}
	return errors.New(`write the full path, or start it with "~/": a client may start the server in any directory`)
}
