package intercept

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Each line runs in a fresh fixture, and prints its value or errno, and the tree that it leaves.
var changes = `
w("x")
w("link")
w("dangling")
w("d")
w("x/")
w("d/f/")
w("d/f/x")
w("missing/x")
w("missing/../x")
w("d/e/missing/.")
w("deep/../x")
w("d/f", os.O_WRONLY | os.O_APPEND)
w("x", os.O_WRONLY)
w("link", os.O_WRONLY | os.O_NOFOLLOW)
w("d/f", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
w("dangling", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
w("d", os.O_RDONLY | os.O_CREAT)
w("x", os.O_RDWR | os.O_CREAT | 1 << 28, 0o444)
os.umask(0), w("x"), os.mkdir("y"), os.mkfifo("z"), os.umask(0o77), w("p"), os.mkdir("q")
os.chmod("d", 0o2755), os.umask(2), os.mkdir("d/x")
[(fcntl(n, F_GETFL), fcntl(n, F_GETFD)) for n in [libc.open(b"x", 0o101, 0o600), os.open("d/f", 0o2002)]]
w("x"), len(os.sched_getaffinity(0))
os.mkfifo("p"), w("p", os.O_WRONLY | os.O_NONBLOCK)
os.mkfifo("p"), os.system("(sleep 0.05; cat p > x) & echo a > p; wait")
(n := os.open(".", os.O_TMPFILE | os.O_RDWR, 0o640)), call(LINKAT, -100, b"/proc/self/fd/%d" % n, -100, b"x", 0x400)
os.unlink("d/f"), w(f"/proc/self/fd/{f}"), os.stat(f).st_size
call(OPENAT2, d, b"../x", how(os.O_WRONLY | os.O_CREAT, 8), 24) > 0
call(OPENAT2, -100, b"link", how(os.O_WRONLY | os.O_TRUNC, 4), 24) > 0
call(OPENAT2, d, b"e/x", how(os.O_WRONLY | os.O_CREAT, 12), 24) > 0
os.truncate("link", 2)
os.truncate("x", 2)
os.mkdir("x/")
os.mkdir("d")
os.mkdir(".")
os.mkdir("dangling/")
os.mknod("x")
os.symlink("a/b", "x")
os.symlink("a", "link")
os.symlink("x (deleted)", "l"), w("l")
os.link("link", "x", follow_symlinks=False)
os.link("../link", "x", src_dir_fd=d)
os.link("missing", "x")
os.link("d", "x")
os.rename("d/f", "x")
os.rename("d/f", "x/")
os.rename("deep/", "x")
os.rename("d/", "x/")
os.rename("d", "d/e/x")
os.rename("d/.", "x")
os.rename("", "x")
os.rename("d/f", "../free/x"), os.rename("../free/x", "y")
call(RENAMEAT2, d, b"f", d, b"e", 2)
call(RENAMEAT2, d, b"f", d, b"abs", 1)
os.unlink("link")
os.unlink("d/f/")
os.unlink("d/e")
os.unlink("")
os.rmdir("deep/")
os.rmdir("d/e/.")
os.rmdir("d/e/")
os.rmdir("d")
os.rmdir("e", dir_fd=d)
`

const runChanges = `import ctypes, os, struct, sys
from fcntl import fcntl, F_GETFD, F_GETFL
def w(path, flags=os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode=0o666):
    return os.write(os.open(path, flags, mode), b"new text")
top = os.getcwd()
for i, line in enumerate(sys.argv[1].strip().splitlines()):
    os.chdir(f"{top}/{i}"); os.umask(0o22); exec(sys.argv[2])
    try: result = eval(line)
    except OSError as e: result = e.errno
    tree = [f"{at}/{name}" for at, dirs, files in os.walk(".") for name in dirs + files]
    print(line, result, [(p, oct(s.st_mode), s.st_size, s.st_nlink) for p in sorted(tree) for s in [os.lstat(p)]])
    os.closerange(3, 20)
`

func TestDelegatedChangesAreTheKernels(t *testing.T) {
	t.Parallel()
	code := fmt.Sprintf("LINKAT, OPENAT2, RENAMEAT2 = %d, %d, %d\n",
		unix.SYS_LINKAT, unix.SYS_OPENAT2, unix.SYS_RENAMEAT2)
	args := []string{"-SI", "-c", code + runChanges, changes, prelude}
	fixtures := func() string {
		dir := testkit.TempDir(t)
		setup := fmt.Sprintf(`mkdir free 0; (cd 0; %s); for i in $(seq %d); do cp -a 0 $i; done`,
			fixture, strings.Count(changes, "\n"))
		if out, err := exec.Command("sh", "-ec", "cd $0; "+setup, dir).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return dir
	}
	plain := exec.Command(testkit.Require(t, "python3"), args...)
	plain.Dir = fixtures()
	want, err := plain.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, want)
	}
	dir := fixtures()
	handler := Handler{
		File:       allowAll,
		Delegation: Delegation{Guarded: []string{dir}, Free: []string{dir + "/free"}},
	}
	got := strings.Split(watchWith(t, dir, Reads, handler, "python3", args...), "\n")
	for i, line := range strings.Split(string(want), "\n") {
		if got[i] != line {
			t.Errorf("got\n%s\nwant\n%s", got[i], line)
		}
	}
}

// The handler plays the thread that swaps a path at the worst moment.
func TestASwappedPathGainsNothing(t *testing.T) {
	for _, delegated := range []bool{false, true} {
		dir, outside := testkit.TempDir(t), testkit.TempDir(t)
		page, err := os.Create(outside + "/path")
		if err != nil || page.Truncate(4096) != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = page.Close() })
		var handler Handler
		if delegated {
			handler.Delegation = Delegation{Guarded: []string{dir}, Free: []string{outside}}
		}
		handler.File = func(f *File) error {
			if name := filepath.Base(f.Path); strings.HasPrefix(name, "swap") {
				_, err := page.WriteAt([]byte(dir+"/bad"+name[4:]+"\x00"), 0)
				return err
			} else if strings.HasPrefix(name, "bad") {
				return fs.ErrPermission
			}
			return nil
		}
		watchWith(t, dir, Changes, handler, "python3", "-SI", "-c", `import ctypes, mmap, os, sys
libc, page = ctypes.CDLL(None), mmap.mmap(os.open(sys.argv[1] + "/path", os.O_RDWR), 4096)
path = (ctypes.c_char * 4096).from_buffer(page)
calls = [lambda: libc.open(path, 0o101, 0o600), lambda: libc.mkdir(path, 0o700), lambda: libc.symlink(b"x", path),
    lambda: libc.link(b"f", path), lambda: libc.rename(b"f", path)]
for i, (at, call) in enumerate((at, call) for at in (".", sys.argv[1]) for call in calls):
    open("f", "w"); path.value = f"{at}/swap{i}".encode(); call()`, outside)
		if bad, _ := filepath.Glob(dir + "/bad*"); delegated && len(bad) != 0 || !delegated && len(bad) != 10 {
			t.Errorf("delegated: %v, made %v", delegated, bad)
		}
	}
}

// A recursive mkdir goes on after ENOENT, but not after EACCES.
func TestAParentThatAppearsMeanwhileIsNoDenial(t *testing.T) {
	dir := testkit.TempDir(t)
	handler := Handler{Delegation: Delegation{Guarded: []string{dir}}, File: func(f *File) error {
		if f.Op == Mkdir {
			return os.MkdirAll(dir+"/d", 0o700)
		}
		return nil
	}}
	out := watchWith(t, dir, Changes, handler, "python3", "-SI", "-c", `import os
try: os.mkdir("d/x")
except FileNotFoundError: os.mkdir("d/x")`)
	if out != "" {
		t.Error(out)
	}
}

func allowAll(*File) error { return nil }

// tryEach prints those of its arguments that run without an error.
const tryEach = `import os, sys
for line in sys.argv[1:]:
    try: exec(line); print(line)
    except OSError: pass`

func TestADelegationGrantsNoMore(t *testing.T) {
	dir, outside := testkit.TempDir(t), testkit.TempDir(t)
	// This process stands for an editor that holds a removed file.
	held, err := os.Create(dir + "/held")
	err = errors.Join(err, os.Remove(dir+"/held"), os.WriteFile(outside+"/f", []byte("old"), 0o600),
		os.Symlink(outside, dir+"/out"), os.Mkdir(dir+"/d", 0o700))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = held.Close() })
	_ = unix.Mknod(dir+"/null", unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))) // only root can
	before := snapshot(t, outside)
	handler := Handler{File: allowAll, Delegation: Delegation{Guarded: []string{dir, outside + "/missing"}}}
	out := watchWith(t, dir, Changes, handler, "python3", "-SI", "-c", tryEach,
		`open("out/f", "w")`, `open("out/x", "w")`, `open("out/missing", "w")`, `os.truncate("out/f", 0)`,
		`os.rename("out/f", "x")`, `os.rename("d", "out/d")`, `os.link("out/f", "x")`, `os.unlink("out/f")`,
		`os.rename(os.getcwd(), "../moved")`, `os.mknod("n", 0o20600, 259)`, `open("null", "r+")`,
		fmt.Sprintf(`open("/proc/%d/fd/%d", "r+")`, os.Getpid(), held.Fd()))
	if out != "" || snapshot(t, outside) != before {
		t.Errorf("these worked: %s", out)
	}
}

// namespaceDir returns a directory in which a test can work as the root of a user namespace.
func namespaceDir(t *testing.T) string {
	t.Helper()
	if out, err := exec.Command("unshare", "-rmpf", "--mount-proc", "true").CombinedOutput(); err != nil {
		t.Skipf("%v: %s", err, out)
	}
	return workspace.Resolve(t.TempDir())
}

// The delegation is voluntary, since Landlock would keep the tree from mounting.
func TestTheCallersMountsHoldForDelegatedChanges(t *testing.T) {
	dir := namespaceDir(t)
	const mounts = `mkdir ro hidden proc; touch f ro/f hidden/f masked; mount --bind -o ro ro ro
		mount -t tmpfs -o ro,mode=0 none hidden; mount --bind -o ro ro/f masked; mount -t proc proc proc; exec "$@"`
	handler := Handler{File: allowAll, Delegation: Delegation{Guarded: []string{dir}, Voluntary: true}}
	out := watchWith(t, dir, Changes, handler, "unshare", "-rmpf", "sh", "-ec", mounts, "sh",
		"python3", "-SI", "-c", tryEach, `open("f", "w")`,
		`open("ro/f", "w")`, `open("ro/x", "w")`, `os.truncate("ro/f", 0)`, `os.mkdir("ro/x")`, `os.unlink("ro/f")`,
		`os.link("ro/f", "x")`, `os.rename("ro/f", "x")`, `os.rename("ro", "x")`, `os.rmdir("hidden")`,
		`open("hidden/f", "r+")`, `open("masked", "r+")`, `os.unlink("masked")`, `os.rename("f", "masked")`,
		`open("proc/1/oom_score_adj", "r+")`)
	if out != `open("f", "w")`+"\n" {
		t.Errorf("these worked: %s", out)
	}
}

func TestAChrootBeforeTheFirstChange(t *testing.T) {
	dir := namespaceDir(t)
	handler := Handler{File: allowAll, Delegation: Delegation{Guarded: []string{dir}}}
	watchWith(t, dir, Changes, handler, python(t), "-SI", "-c", `import ctypes, os
ctypes.CDLL(None).unshare(0x10000000); os.chroot("."); os.mkdir("/x")`)
	if _, err := os.Stat(dir + "/x"); err != nil {
		t.Error(err)
	}
}
