// sinkguard's hook for Node. It asks the proxy before each program starts. hook.go has the protocol.
"use strict";
const childProcess = require("child_process");
const fs = require("fs");
const net = require("net");
const threads = require("worker_threads");
const { readSync, writeSync } = fs;

// Starting this fails with EACCES, which reaches the caller in whichever way it expects errors.
const refused = "/dev/null";
const maxBatch = 8 << 20;
const syntaxError = " ')(";
const variables = [["NODE_OPTIONS", `--require=${__filename}`, " "], ["PYTHONPATH", __dirname, ":"]];

// Returns the answer, or "" for a refusal. Node has no blocking socket, but a local one
// connects at once and its descriptor can block.
function ask(...fields) {
  const body = Buffer.from(fields.map((field) => String(field).split("\0", 1)[0]).join("\0"));
  const request = Buffer.concat([Buffer.alloc(4), body]);
  request.writeUInt32BE(body.length);
  const socket = net.connect(`${__dirname}/socket`).on("error", () => {});
  try {
    const { fd } = socket._handle;
    socket._handle.setBlocking(true);
    for (let sent = 0; sent < request.length; ) sent += writeSync(fd, request, sent);
    const answer = Buffer.alloc(1);
    readSync(fd, answer, 0, 1, null);
    return answer.toString().replace(/[^yi]/, "");
  } catch {
    // The proxy empties this file when the server has ended.
    return fs.statSync(__filename, { throwIfNoEntry: false })?.size === 0 ? "y" : "";
  } finally {
    socket.destroy();
  }
}

function allows(kind, file, args, cwd, env) {
  return ask(kind, process.pid, cwd instanceof URL ? cwd.pathname : cwd || "", env.PATH ?? "", file, ...args);
}

const allowsInput = (text) => ask("input", process.pid, text.replaceAll("\0", ""));

// Asks about each write to a shell's input, with the start of its command. A refusal ends the input.
function screen(input) {
  let start = "";
  // Each question repeats the start, so writes wait behind a long one and go together.
  input._writev = (all, done) => {
    const pieces = [];
    for (let size = 0; size < maxBatch && pieces.length < all.length; size += pieces.at(-1).length) {
      const { chunk, encoding } = all[pieces.length];
      pieces.push(Buffer.from(chunk, encoding));
    }
    const rest = all.slice(pieces.length);
    const next = (error) => (error || input.destroyed || !rest.length ? done(error) : input._writev(rest, done));
    input._write(Buffer.concat(pieces), "buffer", next);
  };
  wrap(input, "_write", (original, _, [chunk, encoding, done]) => {
    const text = start + Buffer.from(chunk, encoding);
    const answer = allowsInput(text);
    if (!answer) {
      return original.call(input, start && syntaxError, "utf8", () => {
        input.destroy();
        done();
      });
    }
    start = answer === "i" ? text : text.slice(text.lastIndexOf("\n") + 1);
    if (start.length > 4096) {
      input.cork();
      setImmediate(() => input.uncork());
    }
    return original.call(input, chunk, encoding, done);
  });
}

// Returns a copy of env that leads to both hooks.
function hooked(env) {
  const copy = {};
  for (const name in env) copy[name] = env[name];
  for (const [name, ours, separator] of variables) {
    if (!String(copy[name]).includes(ours)) copy[name] = copy[name] ? ours + separator + copy[name] : ours;
  }
  return copy;
}

function wrap(owner, name, around) {
  if (owner[name]) owner[name] = new Proxy(owner[name], { apply: around });
}

// Returns the answer, and the NAME=value pairs to start the program with.
function allowsWithPairs(file, args, cwd, pairs) {
  const env = hooked(Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s, 2))));
  return [allows("start", file, args, cwd, env), Object.entries(env).map((pair) => pair.join("="))];
}

// node-pty starts programs in its addon. That has many builds and file names, so it is known by its functions.
function dlopen(original, self, args) {
  original.apply(self, args);
  const addon = args[0].exports;
  if (!["fork", "open", "resize"].every((name) => typeof addon?.[name] === "function")) return;
  wrap(addon, "fork", (fork, _, [file, argv, pairs, cwd, ...rest]) => {
    const [allowed, env] = allowsWithPairs(file, [file, ...argv], cwd, pairs);
    return fork(allowed ? file : refused, argv, env, cwd, ...rest);
  });
}

// Every asynchronous start of Node's own ends here, with its shell spelled out.
function spawn(original, child, [options]) {
  const [allowed, envPairs] = allowsWithPairs(options.file, options.args ?? [], options.cwd, options.envPairs ?? []);
  const result = original.call(child, { ...options, envPairs, file: allowed ? options.file : refused });
  child.spawnfile = options.file;
  if (allowed === "i" && child.stdin) screen(child.stdin);
  return result;
}

// Returns the arguments to give spawnSync or execFileSync.
function checked(file, args, options) {
  if (typeof args === "object" && args && !Array.isArray(args)) [args, options] = [[], args];
  if (typeof file !== "string" || !Array.isArray(args ?? [])) return [file, args, options]; // Node throws
  args ??= [];
  options = { ...options, env: hooked(options?.env || process.env) };
  const shell = options.shell && (typeof options.shell === "string" ? options.shell : "/bin/sh");
  const argv = shell ? ["-c", [file, ...args].join(" ")] : args;
  let allowed = allows("start", shell || file, [options.argv0 ?? (shell || file), ...argv], options.cwd, options.env);
  if (allowed === "i" && options.input) allowed = allowsInput(Buffer.from(options.input).toString());
  return allowed ? [file, args, options] : [refused, [], { ...options, shell: false }];
}

function install() {
  const { execFileSync } = childProcess;
  wrap(childProcess.ChildProcess.prototype, "spawn", spawn);
  wrap(childProcess, "spawnSync", (original, _, args) => original(...checked(...args)));
  wrap(childProcess, "execFileSync", (original, _, args) => original(...checked(...args)));
  wrap(childProcess, "execSync", (original, _, [command, given]) => {
    const shell = typeof given?.shell === "string" ? given.shell : true;
    const [file, , options] = checked(command, [], { ...given, shell });
    return file === refused ? execFileSync(file, options) : original(file, options);
  });
  wrap(process, "dlopen", dlopen);
  wrap(process, "execve", (original, _, [file, args = [], env = process.env]) => {
    if (allows("become", file, args, "", env)) return original(file, args, hooked(env));
    throw Object.assign(new Error(`execve ${file} EACCES`), { code: "EACCES" });
  });
  // A worker loads what the NODE_OPTIONS of its own environment names.
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, [file, given], target) {
      // Node is stricter about an environment that is given, so none is made up.
      if (given?.env && given.env !== threads.SHARE_ENV) given = { ...given, env: hooked(given.env) };
      else Object.assign(process.env, hooked(process.env));
      return Reflect.construct(Worker, [file, given], target);
    },
  });
  require("module").syncBuiltinESMExports();
  if (threads.isMainThread) ask("hello", process.pid, BigInt.asUintN(64, fs.fstatSync(1, { bigint: true }).ino));
}

// These imitate Node without its sockets, so a server in one is reported as unwatched.
if (!process.versions.bun && !process.versions.deno) install();
