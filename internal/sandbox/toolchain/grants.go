// Package toolchain lists the directories and environment variables that developer
// tools need in order to work inside the sandbox.
package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// installParts are the entries beside a bin directory that belong to an
// installation. Others are not granted: ~/.docker/bin is next to credentials.
var installParts = []string{"lib", "lib64", "libexec", "include", "share"}

// installMarkers show that a directory is one tool's installation, and no more.
var installMarkers = []string{
	"pkg/tool", "pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "lib/rustlib", "lib/node_modules/npm",
	"Cellar", "bin/m2.conf", "bin/cache/dart-sdk", "host/fxr",
}

// managers are the directories of version managers, whose shims start programs
// from anywhere inside them.
var managers = []string{
	".pyenv", ".rbenv", ".nodenv", ".goenv", ".jenv", ".nvm", ".asdf", ".volta", ".sdkman", ".ghcup", "mise", "fnm",
}

// inHome are toolchains and settings that no PATH entry leads to.
// The files in which these tools save credentials are not among them.
var inHome = []string{
	".rustup", ".cargo/config.toml",
	".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs", ".local/pipx/venvs",
	".config/go/env", ".config/mise", ".tool-versions", ".python-version",
}

// packaged are the distribution's own directories, whose many links stay within the system's.
var packaged = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}

// homeVariables name the directory of one toolchain.
var homeVariables = []string{
	"GOROOT", "JAVA_HOME", "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "VIRTUAL_ENV", "CONDA_PREFIX",
}

// Grants returns what commands in the workspace at root must be able to read
// for the programs on PATH and git to work, beyond the system directories.
func Grants(root string) []string {
	return find(os.Getenv("PATH"), []string{root}, append(git.ReadUser(root).Files, userModules())...)
}

// Programs returns what must be readable for the programs in searchPath to work, and
// for each of programs that lies in a bin directory. It trusts nothing in writable.
func Programs(searchPath string, writable []string, programs ...string) []string {
	for _, program := range programs {
		if dir := filepath.Dir(program); filepath.Base(dir) == "bin" {
			searchPath += string(filepath.ListSeparator) + dir
		}
	}
	return find(searchPath, writable)
}

func find(searchPath string, writable []string, more ...string) []string {
	home, _ := os.UserHomeDir()
	f := &finder{writable: writable, home: workspace.Resolve(home)}
	for _, dir := range filepath.SplitList(searchPath) {
		f.binDir(dir)
	}
	for _, name := range inHome {
		f.add(filepath.Join(home, name))
	}
	for _, name := range homeVariables {
		f.add(os.Getenv(name))
	}
	for _, path := range append(more, "/etc/resolv.conf", "/etc/localtime") { // those links lead out of /etc
		f.add(path)
	}
	return f.found
}

type finder struct {
	home            string
	writable, found []string
}

// trusts reports whether path resolves without passing through a place where
// commands can plant symlinks.
func (f *finder) trusts(path string) bool {
	return filepath.IsAbs(path) &&
		!slices.ContainsFunc(f.writable, func(dir string) bool { return workspace.Enters(dir, path) })
}

// add grants a path, and reports whether that granted anything new.
func (f *finder) add(path string) bool {
	if _, err := os.Stat(path); err != nil || !f.trusts(path) {
		return false
	}
	path = workspace.Resolve(path)
	holds := func(dir string) bool { return workspace.Within(path, dir) }
	inSystem := workspace.WithinAny(workspace.SystemDirs, path) && (f.home == "/" || !workspace.Within(f.home, path))
	if holds(f.home) || slices.ContainsFunc(f.writable, holds) || inSystem || workspace.WithinAny(f.found, path) {
		return false
	}
	f.found = append(f.found, path)
	return true
}

func (f *finder) binDir(dir string) {
	if !f.trusts(dir) || slices.Contains(packaged, filepath.Clean(dir)) {
		return
	}
	if f.add(dir) {
		f.installation(workspace.Resolve(dir))
	}
	// Installers such as pipx put a link here, and the program elsewhere.
	entries, _ := os.ReadDir(dir) // a directory that cannot be listed has nothing more to grant
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			continue
		}
		link := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(link); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && f.add(link) {
			f.installation(filepath.Dir(workspace.Resolve(link)))
		}
	}
}

// installation grants what belongs with the programs in bin.
func (f *finder) installation(bin string) {
	if project, _, ok := strings.Cut(bin+"/", "/node_modules/"); ok {
		f.add(project + "/node_modules") // a package's dependencies lie beside it
	}
	for dir := bin; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if slices.Contains(managers, filepath.Base(dir)) {
			f.add(dir)
			return
		}
	}
	prefix := filepath.Dir(bin)
	for _, dir := range []string{bin, prefix} {
		marked := func(marker string) bool { return workspace.Exists(filepath.Join(dir, marker)) }
		if dir != filepath.Join(f.home, ".local") && slices.ContainsFunc(installMarkers, marked) {
			f.add(dir)
		}
	}
	if !strings.HasSuffix(bin, "bin") {
		return
	}
	for _, part := range installParts {
		// ~/.local/share is every application's data.
		if part != "share" || prefix != f.home && prefix != filepath.Join(f.home, ".local") {
			f.add(filepath.Join(prefix, part))
		}
	}
}
