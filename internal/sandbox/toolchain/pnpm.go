package toolchain

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// PnpmLink is the place of pnpm's store in the workspace's cache.
	PnpmLink = "pnpm-store"
	// PnpmManifest is the file in which pnpm records its store's path. It then refuses
	// to install from any other.
	PnpmManifest = "node_modules/.modules.yaml"
)

var storeSetting = text.LazyRegexp(`(?m)^\s*(?:store-dir\s*=|storeDir:)\s*["']?([^"'\r\n]*[^"'\s])`)

// PnpmRC returns the user's file of settings for pnpm 10.
func PnpmRC() string {
	config := "~/.config"
	if runtime.GOOS == "darwin" {
		config = "~/Library/Preferences"
	}
	return workspace.Abs("/", cmp.Or(os.Getenv("XDG_CONFIG_HOME"), config)+"/pnpm/rc")
}

// PnpmSettings returns the user's files that can name pnpm's store, the decisive one first.
func PnpmSettings() []string {
	return []string{filepath.Join(PnpmRC(), "../config.yaml"), PnpmRC(), workspace.Abs("/", "~/.npmrc")}
}

// PnpmStoreIn returns the store that a file of settings names, or "".
func PnpmStoreIn(file string) string {
	if match := storeSetting().FindStringSubmatch(text.Decode(workspace.ReadRegular(file, 1<<20))); match != nil {
		return match[1]
	}
	return ""
}

// PnpmStore returns the store of the user's own pnpm, which may not exist yet.
func PnpmStore() string {
	dir, data := cmp.Or(os.Getenv("pnpm_config_store_dir"), os.Getenv("npm_config_store_dir")), "~/.local/share"
	if runtime.GOOS == "darwin" {
		data = "~/Library"
	}
	for _, file := range PnpmSettings() {
		dir = cmp.Or(dir, PnpmStoreIn(file))
	}
	home := cmp.Or(os.Getenv("PNPM_HOME"), cmp.Or(os.Getenv("XDG_DATA_HOME"), data)+"/pnpm")
	return workspace.Abs("/", cmp.Or(dir, home+"/store"))
}

var pnpmInstalls = strings.Fields(
	"add install i ci update up upgrade remove rm uninstall un link unlink dedupe prune rebuild rb patch-commit")

// PnpmInstalls reports whether argv has pnpm use its store.
func PnpmInstalls(argv []string) bool {
	program := slices.IndexFunc(argv, func(arg string) bool { return strings.HasPrefix(filepath.Base(arg), "pnpm") })
	return program >= 0 && slices.ContainsFunc(argv[program+1:], func(arg string) bool {
		return slices.Contains(pnpmInstalls, arg)
	})
}

// MovePnpmStore changes the store's path in the manifest at name, if there is one.
func MovePnpmStore(root *os.Root, name, from, to string) {
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > 16<<20 {
		return
	}
	manifest, _ := root.ReadFile(name)
	if moved := bytes.Replace(manifest, []byte(from+"/v"), []byte(to+"/v"), 1); !bytes.Equal(moved, manifest) {
		_ = root.WriteFile(name, moved, 0o666) // pnpm names a manifest that it cannot use
	}
}
