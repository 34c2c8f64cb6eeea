package workspace

// SystemDirs are readable by every command.
var SystemDirs = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr", "/etc", "/opt", "/proc", "/sys",
	"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom",
	"/nix/store", "/gnu/store", "/snap", "/run/current-system", "/run/systemd/resolve",
	"/var/lib/dpkg", "/var/lib/rpm", "/var/lib/ca-certificates", "/var/cache/fontconfig",
	"/System", "/Library", "/Applications",
}

// DependencyDirs are the names of directories that tools fill and can fill
// again. They are not searched for secrets.
var DependencyDirs = []string{
	"node_modules", "bower_components", ".venv", "venv", "site-packages", "__pycache__", ".tox", ".nox",
	".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache", ".gradle", ".next", ".nuxt", ".turbo", ".terraform",
}
