package intercept

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

const filesRole proc.Role = "intercept-test-files"

func init() {
	filesRole.Play(func(args []string) error {
		conn, err := ipc.Open[bool, bool](ipc.FirstExtra)
		if err != nil {
			return err
		}
		scope, _ := strconv.Atoi(args[0])
		listener, err := Thread(Scope(scope)) // init runs on a locked thread
		if err != nil {
			return err
		}
		var d Delegation
		err = errors.Join(json.Unmarshal([]byte(args[1]), &d), d.Restrict(), conn.Send(true, listener),
			listener.Close())
		if err != nil {
			return err
		}
		return syscall.Exec(args[2], args[2:], os.Environ())
	})
}

// watchFiles runs a program in dir with its file calls sent to handle, and returns its output.
func watchFiles(t testing.TB, dir string, scope Scope, handle func(*File) error,
	program string, args ...string) string {
	t.Helper()
	return watchWith(t, dir, scope, Handler{File: handle}, program, args...)
}

func watchWith(t testing.TB, dir string, scope Scope, h Handler, program string, args ...string) string {
	t.Helper()
	need(t)
	if abi, _ := ll.LandlockGetABIVersion(); abi < 2 && h.Delegation.Guarded != nil {
		t.Skip("a delegation needs Linux 5.19")
	}
	h.Exec = func(*Exec) bool { return true }
	delegation, _ := json.Marshal(h.Delegation)
	conn, peer, err := ipc.Pair[bool, bool]()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	program = testkit.Require(t, program)
	var out strings.Builder
	cmd := filesRole.Command(append([]string{fmt.Sprint(scope), string(delegation), program}, args...)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = dir, os.Environ(), []*os.File{peer}, &out, &out
	if err := errors.Join(cmd.Start(), peer.Close()); err != nil {
		t.Fatal(err)
	}
	if _, files, _ := conn.Recv(); len(files) == 1 {
		defer Serve(files[0], h)()
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}

// prelude makes a tree, and defines call(number, args...) for raw system calls.
const prelude = `import ctypes, os, struct
libc = ctypes.CDLL(None, use_errno=True)
def call(n, *args):
    r = libc.syscall(n, *[ctypes.c_long(a) if isinstance(a, int) else a for a in args])
    if r < 0: raise OSError(ctypes.get_errno(), "call")
    return r
def how(flags, resolve=0): return struct.pack("QQQ", flags, 0, resolve)
d, f = os.open("d", os.O_DIRECTORY), os.open("d/f", os.O_PATH)
`

const fixture = `mkdir -p d/e; echo old > d/f; ln -s d/f link; ln -s d/e deep; ln -s d/new dangling; ln -s /f d/abs`

func snapshot(t *testing.T, dir string) string {
	t.Helper()
	out, err := exec.Command("find", dir, "-printf", `%P %y %m %s %n %T@\n`).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(slices.Sorted(strings.Lines(string(out))), "")
}

// python returns the program itself. A version manager's shim takes many times longer to start.
func python(t *testing.T) string {
	t.Helper()
	path, err := exec.Command(testkit.Require(t, "python3"), "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(path)
}

func TestEveryChangeIsSeenAndCanBeRefused(t *testing.T) {
	type row struct {
		code       string
		op         Op
		path, from string
	}
	rows := []row{
		{`open("link", "w")`, Write, "d/f", ""},
		{`open("d/e/../../link", "w")`, Write, "d/f", ""},
		{`open("d/../deep/../../d/x", "w")`, Write, "d/x", ""},
		{`open("./d/e/../x", "w")`, Write, "d/x", ""},
		{`open("dangling", "a")`, Write, "d/new", ""},
		{`os.open("deep/../f", os.O_RDONLY | os.O_TRUNC)`, Write, "d/f", ""},
		{`os.open("../x", os.O_RDONLY | os.O_CREAT, dir_fd=d)`, Write, "x", ""},
		{`open(f"/proc/self/fd/{f}", "w")`, Write, "d/f", ""},
		{`open(f"/proc/thread-self/fd/{d}/x", "w")`, Write, "d/x", ""},
		{`open(f"/dev/fd/{d}/../x", "w")`, Write, "x", ""},
		{`open(f"/proc/{os.getpid()}/root/proc/self/cwd/x", "w")`, Write, "x", ""},
		{fmt.Sprintf(`call(%d, d, b"f", how(os.O_WRONLY | os.O_TRUNC), 24)`, unix.SYS_OPENAT2), Write, "d/f", ""},
		{fmt.Sprintf(`call(%d, d, b"/../abs", how(os.O_TRUNC, 16), 24)`, unix.SYS_OPENAT2), Write, "d/f", ""},
		{`os.truncate("link", 1)`, Truncate, "d/f", ""},
		{`os.mkdir("deep/x/")`, Mkdir, "d/e/x", ""},
		{`os.mkdir("x", dir_fd=d)`, Mkdir, "d/x", ""},
		{`os.mkfifo("x")`, Mknod, "x", ""},
		{`os.symlink("text", "x", dir_fd=d)`, Symlink, "d/x", "text"},
		{`os.link("link", "x", follow_symlinks=False)`, Link, "x", "link"},
		{`os.link("../link", "x", src_dir_fd=d)`, Link, "x", "d/f"},
		{`os.rename("link", "deep/x")`, Rename, "d/e/x", "link"},
		{`os.rename("f", "link", src_dir_fd=d)`, Rename, "link", "d/f"},
		{fmt.Sprintf(`call(%d, d, b"f", d, b"e", 2)`, unix.SYS_RENAMEAT2), Rename, "d/e", "d/f"},
		{`os.unlink("link")`, Remove, "link", ""},
		{`os.rmdir("e", dir_fd=d)`, Remove, "d/e", ""},
		{`os.rmdir("d/e")`, Remove, "d/e", ""},
		{`os.chmod("link", 0o700)`, Chmod, "d/f", ""},
		{`os.chmod("f", 0o700, dir_fd=d)`, Chmod, "d/f", ""},
		{`os.fchmod(os.open("link", os.O_RDONLY), 0o700)`, Chmod, "d/f", ""},
		{`os.utime("link", (1, 1))`, Chmod, "d/f", ""},
		{`libc.prctl(4, 0); os.unlink("link")`, Remove, "link", ""},
	}
	if runtime.GOARCH == "amd64" {
		rows = append(rows, row{`call(2, b"link", os.O_TRUNC)`, Write, "d/f", ""}, row{`call(85, b"x", 0)`,
			Write, "x", ""})
	}
	program := python(t)
	for _, r := range rows {
		dir := testkit.TempDir(t)
		if out, err := exec.Command("sh", "-ec", "cd $0; "+fixture, dir).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		before := snapshot(t, dir)
		var seen []row
		// The first attempt is refused, and the second shows that the call does change something.
		code := prelude + "for _ in 1, 2:\n  try: " + r.code + "\n  except OSError as e: print(e.errno)"
		out := watchFiles(t, dir, Changes, func(f *File) error {
			if !strings.HasPrefix(f.Path, dir) {
				return nil
			}
			seen = append(seen, row{r.code, f.Op, f.Path[len(dir)+1:], strings.TrimPrefix(f.From, dir+"/")})
			if len(seen) == 1 {
				return syscall.EROFS
			}
			if snapshot(t, dir) != before {
				t.Errorf("%s: the refused call changed something", r.code)
			}
			return nil
		}, program, "-SI", "-c", code)
		if !slices.Equal(seen, []row{r, r}) || out != fmt.Sprintln(int(syscall.EROFS)) || snapshot(t, dir) == before {
			t.Errorf("%s: saw %v, and it printed %q", r.code, seen, out)
		}
	}
}

func TestNoticesDescribeTheCall(t *testing.T) {
	dir := testkit.TempDir(t)
	var seen []string
	out := watchFiles(t, dir, Reads, func(f *File) error {
		if f.Path != dir+"/f" {
			return nil
		}
		seen = append(seen, fmt.Sprint(f.Argv()[0], " ", f.Op, f.Exists, f.Flags&os.O_TRUNC != 0,
			f.Flags&os.O_APPEND != 0))
		if f.Dir() != dir || !strings.HasPrefix(f.Program(), "/") {
			t.Errorf("%s runs in %s", f.Program(), f.Dir())
		}
		if f.Op == Remove {
			return SkipCall
		}
		return nil
	}, "env", "sh", "-ec",
		`echo a > f; echo b | tee -a f; rm f; cat f; echo c > /dev/stdout; ln -s loop loop; ! cat loop`)
	want := []string{"sh 2 false true false", "tee 2 true false true", "rm 9 true false false",
		"cat 1 true false false"}
	if !slices.Equal(seen, want) || !strings.HasPrefix(out, "b\na\nb\nc\ncat: loop: Too many") {
		t.Errorf("saw %q, and it printed %q", seen, out)
	}
}

func TestNoRingGoesRoundTheListener(t *testing.T) {
	code := fmt.Sprintf(`import ctypes
c = ctypes.CDLL(None, use_errno=True)
print(c.syscall(%d, 1, ctypes.create_string_buffer(120)), ctypes.get_errno())`, unix.SYS_IO_URING_SETUP)
	if out := watchFiles(t, "/", Changes, allowAll, "python3", "-SI", "-c", code); out != "-1 38\n" {
		t.Errorf("got %q", out)
	}
}

// BenchmarkNotices reports how much longer work takes with a handler that allows everything.
func BenchmarkNotices(b *testing.B) {
	dir := testkit.TempDir(b)
	setup := `mkdir src; cd src; for d in $(seq 100); do mkdir $d; for f in $(seq 100); do echo $f > $d/$f; done; done
		cd ..; tar cf src.tar src; printf '#include <stdio.h>\n#include <stdlib.h>\nint main(){}' > a.c`
	if out, err := exec.Command("sh", "-ec", "cd $0; "+setup, dir).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for name, script := range map[string]string{
		"unpack":  "tar xf src.tar -C $(mktemp -d -p .)",
		"search":  "grep -r nothing src || true",
		"compile": "for i in $(seq 10); do cc -O2 a.c; done",
	} {
		b.Run(name, func(b *testing.B) {
			var plain time.Duration
			var watched [Reads + 1]time.Duration
			for b.Loop() {
				start := time.Now()
				if err := exec.Command("sh", "-ec", "cd $0; "+script, dir).Run(); err != nil {
					b.Fatal(err)
				}
				plain += time.Since(start)
				for scope := Changes; scope <= Reads; scope++ {
					start = time.Now()
					watchFiles(b, dir, scope, allowAll, "sh", "-ec", script)
					watched[scope] += time.Since(start)
				}
			}
			b.ReportMetric(float64(watched[Changes])/float64(plain), "x-changes")
			b.ReportMetric(float64(watched[Reads])/float64(plain), "x-reads")
		})
	}
}
