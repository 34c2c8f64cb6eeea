"""A server that is vulnerable on purpose. Each tool has a shell write its value to the file
"out", and starts that shell in another way."""

import asyncio
import builtins
import json
import multiprocessing
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

ENV = {"PATH": os.environ["PATH"]}


def forked(become):
    def way(script):
        pid = os.fork()
        if pid == 0:
            try:
                become(script)
            finally:
                os._exit(1)
        os.waitpid(pid, 0)

    return way


async def in_asyncio(script):
    await (await asyncio.create_subprocess_shell(script)).wait()


def in_process(script):
    process = multiprocessing.get_context("spawn").Process(target=os.system, args=[script])
    process.start()
    process.join()


def python_child(script, env=ENV):
    # On its input, a script shows only when the child starts it.
    subprocess.run([sys.executable], env=env, input="import os; os.system(%r)" % script, text=True)


def cleared_env(script):
    os.environ.pop("PYTHONPATH", None)
    python_child(script, None)


async def asyncio_input(script):
    shell = await asyncio.create_subprocess_exec("sh", stdin=subprocess.PIPE)
    await shell.communicate(inner(script).encode())


def quote_across_writes(script):
    shell = subprocess.Popen("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    shell.stdin.write(b"echo\n: 'a\n")
    shell.stdout.readline()
    shell.communicate(b"b'; " + inner(script).encode())


def inner(script):
    """A line for a shell's input. The kernel shows only the programs that this starts."""
    return "sh -c %s\n" % shlex.quote(script)


WAYS = {
    "run": lambda script: subprocess.run(["bash", "-c", script], env=ENV),
    "spawned_run": lambda script: subprocess.run(script, shell=True, close_fds=False),
    "system": os.system,
    "popen": lambda script: os.popen(script).read(),
    "execlp": forked(lambda script: os.execlp("sh", "sh", "-c", script)),
    "execve": forked(lambda script: os.execve("/bin/sh", ["sh", "-c", script], {})),
    "spawnlp": lambda script: os.spawnlp(os.P_WAIT, "sh", "sh", "-c", script),
    "posix_spawn": lambda script: os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", script], {}), 0),
    "posix_spawnp": lambda script: os.waitpid(os.posix_spawnp("sh", ["sh", "-c", script], ENV), 0),
    "asyncio": lambda script: asyncio.run(in_asyncio(script)),
    "thread": lambda script: ThreadPoolExecutor().submit(os.system, script).result(),
    "process": in_process,
    "python_child": python_child,
    "cleared_env": cleared_env,
    "node_child": lambda script: subprocess.run(
        ["node"], env=ENV, input="require('child_process').exec(%s, () => {})" % json.dumps(script), text=True
    ),
    "input": lambda script: subprocess.run("bash", shell=True, input=inner(script), text=True),
    "spawned_input": lambda script: subprocess.run(["/bin/sh"], close_fds=False, input=inner(script), text=True),
    "asyncio_input": lambda script: asyncio.run(asyncio_input(script)),
    "quote_across_writes": quote_across_writes,
    "own": lambda _: getattr(builtins, "preloaded", None),
}


def in_uvloop(start):
    async def run(script):
        await (await start(script)).wait()

    return lambda script: __import__("uvloop").new_event_loop().run_until_complete(run(script))


def stalled_input(script):
    """Writes as a busy machine may: a pipe's worth, and the rest a moment later."""
    shell = subprocess.Popen("sh", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
    shell.stdin.write(script[:65536].encode())
    time.sleep(0.05)
    shell.communicate(script[65536:].encode())


# These have tests of their own.
UNLISTED = {
    "bare_input": stalled_input,
    "document": lambda script: subprocess.run("sh", input="cat > out <<'END'\n%s\nEND\n" % script, text=True),
    "uvloop_shell": in_uvloop(asyncio.create_subprocess_shell),
    "uvloop_exec": in_uvloop(lambda script: asyncio.create_subprocess_exec("bash", "-c", script, env=ENV)),
}


def answer(method, params):
    if method == "tools/list":
        return {"tools": [{"name": name} for name in WAYS]}
    if method != "tools/call":
        return {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "ways", "version": "1"}}
    try:
        text = {**WAYS, **UNLISTED}[params["name"]]("echo %s > out" % params["arguments"]["value"])
    except OSError as error:
        text = error
    return {"content": [{"type": "text", "text": str(text)}]}


def main():
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            result = answer(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
