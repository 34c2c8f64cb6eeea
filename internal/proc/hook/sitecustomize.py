"""sinkguard's hook for Python. It asks the proxy before each program starts. hook.go has the protocol.

It wraps the few calls that start one. An audit hook would slow every other event, and cannot
add to a child's environment.
"""

import _posixsubprocess
import _socket
import _thread
import os
import posix
import select
import stat
import sys

HERE = os.path.dirname(__file__)
SELECT, POLL = select.select, getattr(select, "poll", None)  # gevent and eventlet replace them later
MAX_REQUEST = 16 << 20  # the proxy refuses a longer one
SYNTAX_ERROR = b" ')("
VARIABLES = [
    (b"NODE_OPTIONS", os.fsencode("--require=" + HERE + "/hook.cjs"), b" "),
    (b"PYTHONPATH", os.fsencode(HERE), b":"),
]


def ask(kind, *fields):
    """Returns the answer, or nothing for a refusal."""
    body = b"\0".join(map(os.fsencode, (kind, str(os.getpid())) + fields))
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(None)
        connection.connect(HERE + "/socket")
        connection.sendall(len(body).to_bytes(4, "big") + body)
        return connection.recv(1).replace(b"n", b"")
    except OSError:
        # The proxy empties this file when the server has ended.
        return b"y" if os.path.isfile(HERE + "/hook.cjs") and not os.path.getsize(HERE + "/hook.cjs") else b""
    finally:
        connection.close()


def hello():
    try:
        ask("hello", str(os.fstat(1).st_ino))
    except OSError:
        pass  # with no output it is not the server


def check(kind, file, args, env=None, cwd=None):
    """Raises unless the program may start. Returns env, made to lead to both hooks, and the answer.

    If env is None, it changes the environment which children inherit.
    """
    own = os.environb if env is None else {os.fsencode(name): os.fsencode(env[name]) for name in env}
    if isinstance(file, int):
        file = os.path.realpath("/dev/fd/%d" % file)
    answer = ask(kind, cwd or "", own.get(b"PATH", b""), file, *args)
    if not answer:
        raise PermissionError(13, "sinkguard did not let the program start", os.fsdecode(file))
    for name, ours, separator in VARIABLES:
        value = own.get(name)
        if ours not in (value or b""):
            own[name] = ours + separator + value if value else ours
    return None if env is None else own, answer


def ready(fds, seconds=None):
    """Returns those of fds that can be read, or whose other end has closed."""
    if not POLL:  # as in some builds for macOS
        return SELECT(fds, [], [], seconds)[0]
    poll = POLL()
    for fd in fds:
        poll.register(fd, select.POLLIN)
    return dict(poll.poll(seconds and seconds * 1000))


def relay(source, target):
    """Copies a shell's input, and asks about each piece with the start of its command. A refusal ends the input."""
    try:
        with open(source, "rb", 0) as reader, open(target, "wb") as writer:
            start = b""
            while target not in ready([source, target]):  # so that the server's next write to an ended shell fails
                piece = more = reader.read(1 << 20)
                if not piece:
                    return
                # A pipe cuts a long write up, and each question repeats the start.
                while more and len(start) + len(piece) > 4096 and len(piece) <= MAX_REQUEST and ready([source], 0.01):
                    more = reader.read(1 << 20)
                    piece += more
                answer = ask("input", start + piece)
                if not answer:
                    writer.write(start and SYNTAX_ERROR)
                    return
                start = start + piece if answer == b"i" else (start + piece).rpartition(b"\n")[2]
                writer.write(piece)
                writer.flush()
    except OSError:
        pass  # the shell has ended


def with_input(source, answer, start):
    """Calls start with the child's standard input: source, or a relay of it if the proxy is to see that.

    Only a pipe is relayed. A shell must keep its terminal, and we would read on in a file that it shares.
    """
    if answer != b"i" or source <= 2 or stat.S_IFMT(os.fstat(source).st_mode) not in (stat.S_IFIFO, stat.S_IFSOCK):
        return start(source)
    reader, writer = os.pipe()
    try:
        _thread.start_new_thread(relay, (os.dup(source), writer))
        return start(reader)
    finally:
        os.close(reader)


def fork_exec(original, args, files, close_fds, keep, cwd, env, source, *rest):
    if env is not None:
        env = dict(entry.split(b"=", 1) for entry in env)
    file = files[0] if len(files) == 1 else os.path.basename(files[0])  # one for each directory of PATH
    env, answer = check("start", file, args, env, cwd)
    env = env and [b"=".join(pair) for pair in env.items()]
    return with_input(source, answer, lambda fd: original(args, files, close_fds, keep, cwd, env, fd, *rest))


def system(original, command):
    try:
        check("start", "/bin/sh", ["sh", "-c", command])
    except PermissionError:
        return 127 << 8  # as when the shell cannot start
    return original(command)


def execv(original, path, argv):
    check("become", path, argv)
    return original(path, argv)


def execve(original, path, argv, env):
    return original(path, argv, check("become", path, argv, env)[0])


def posix_spawn(original, path, argv, env, *, file_actions=None, **options):
    env, answer = check("start", path, argv, env)
    actions = list(file_actions or ())
    source = next((action[1] for action in actions if action[::2] == (os.POSIX_SPAWN_DUP2, 0)), -1)

    def start(fd):
        piped = (os.POSIX_SPAWN_DUP2, source, 0)
        replaced = [(os.POSIX_SPAWN_DUP2, fd, 0) if action == piped else action for action in actions]
        return original(path, argv, env, file_actions=replaced, **options)

    return with_input(source, answer, start)


async def subprocess_exec(original, loop, factory, *args, env=None, **options):
    env, _ = check("start", options.get("executable") or args[0], args, env, options.get("cwd"))
    return await original(loop, factory, *args, env=env, **options)


async def subprocess_shell(original, loop, factory, cmd, *, env=None, **options):
    env, _ = check("start", options.get("executable") or "/bin/sh", ["/bin/sh", "-c", cmd], env, options.get("cwd"))
    return await original(loop, factory, cmd, env=env, **options)


class UvloopFinder:
    """uvloop starts programs in native code, so its loop is wrapped once it has loaded."""

    def find_spec(self, name, path=None, target=None):
        if name != "uvloop":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec and spec.loader:
                load = spec.loader.exec_module
                spec.loader.exec_module = lambda module: self.load(load, module)
                return spec
        return None

    def load(self, original, module):
        original(module)
        if module.__name__ == "uvloop":  # a loader may serve many modules
            wrap(subprocess_exec, "subprocess_exec", module.Loop)
            wrap(subprocess_shell, "subprocess_shell", module.Loop)


def wrap(around, name, *modules):
    original = getattr(modules[0], name, None)

    def wrapped(*args, **keywords):
        return around(original, *args, **keywords)

    wrapped.__name__ = wrapped.__qualname__ = name  # so that it can be pickled
    wrapped.__module__ = modules[0].__name__
    for module in modules if original else ():
        setattr(module, name, wrapped)


wrap(fork_exec, "fork_exec", _posixsubprocess)
if hasattr(sys.modules.get("subprocess"), "_fork_exec"):  # a .pth file has imported it
    sys.modules["subprocess"]._fork_exec = _posixsubprocess.fork_exec
wrap(system, "system", posix, os)
wrap(execv, "execv", posix, os)
wrap(execve, "execve", posix, os)
wrap(posix_spawn, "posix_spawn", posix, os)
wrap(posix_spawn, "posix_spawnp", posix, os)
sys.meta_path.insert(0, UvloopFinder())
hello()

# This module hides the user's or the system's own, which now takes its place.
sys.path[:] = [path for path in sys.path if path != HERE]
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this)
