#!/usr/bin/env node
// A server that is vulnerable on purpose. Each tool has a shell write its value to the file
// "out", and starts that shell in another way.
import { exec, execFile, execFileSync, execSync, fork, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { SHARE_ENV, Worker } from "node:worker_threads";

const env = { PATH: process.env.PATH };
const inNode = (script) => `require("child_process").execSync(${JSON.stringify(script)})`;
const inWorker = (options) => (script) => once(new Worker(inNode(script), { eval: true, ...options }), "exit");
// On its input, a script shows only when the child starts it.
const nodeChild = (script) => execFileSync(process.execPath, { env, input: inNode(script), stdio: "pipe" });

const ways = {
  exec: (script) => promisify(exec)(script),
  execFile: (script) => promisify(execFile)("bash", ["-c", script], { env }),
  spawn: (script) => once(spawn(script, { shell: true, detached: true }), "close"),
  execSync: (script) => execSync(script, { shell: "bash" }),
  spawnSync: (script) => spawnSync("true;", [script], { shell: true }),
  wrapper: (script) => execFileSync("nice", ["-n", "1", "env", "A=1", "sh", "-c", script]),
  worker: inWorker({}),
  workerWithEnv: inWorker({ env, execArgv: [] }),
  workerSharingEnv: inWorker({ env: SHARE_ENV }),
  nodeChild,
  asyncChild(script) {
    const child = spawn(process.execPath, { env, stdio: ["pipe", "ignore", "ignore"] });
    child.stdin.end(inNode(script));
    return once(child, "close");
  },
  pythonChild: (script) => execSync("python3", { env, input: `import os; os.system(${JSON.stringify(script)})` }),
  fork: (script) => once(fork("-e", [inNode(script)], { env, execArgv: [], stdio: "ignore" }), "exit"),
  // The kernel shows only the programs that a shell's input starts.
  input: (script) => execFileSync("env", ["sh"], { input: `sh -c '${script}'` }),
  writtenInput(script) {
    const shell = spawn("bash", { shell: true, stdio: ["pipe", "ignore", "ignore"] });
    for (const piece of ["true\nsh -c", ` '${script}'`]) shell.stdin.write(piece);
    shell.stdin.end("\n");
    return once(shell, "close");
  },
  quoteAcrossWrites(script) {
    const shell = spawn("sh", { stdio: ["pipe", "ignore", "ignore"] });
    shell.stdin.write(": 'a\n");
    shell.stdin.end(`b'; sh -c '${script}'\n`);
    return once(shell, "close");
  },
  own: () => `${globalThis.preloaded}`,
};

// These have tests of their own.
const unlisted = {
  document(script) {
    const shell = spawn("sh", { stdio: ["pipe", "ignore", "ignore"] });
    shell.stdin.on("error", () => {});
    for (const line of ["cat > out <<'END'", ...script.split("\n"), "END"]) shell.stdin.write(line + "\n");
    shell.stdin.end();
    return once(shell, "close");
  },
  lines(script) {
    const shell = spawn("sh", { stdio: ["pipe", "ignore", "ignore"] });
    shell.stdin.on("error", () => {});
    for (const line of ["cd .; true", ...script.split("\n")]) shell.stdin.write(line + "\n");
    shell.stdin.end();
    return once(shell, "close");
  },
  async pty(script) {
    const terminal = (await import("node-pty")).spawn("sh", ["-c", script], { env });
    await new Promise((resolve) => terminal.onExit(resolve));
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  let result = { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "ways", version: "1" } };
  if (method === "tools/list") result = { tools: Object.keys(ways).map((name) => ({ name })) };
  if (method === "tools/call") {
    const run = async () => ({ ...ways, ...unlisted })[params.name](`echo ${params.arguments.value} > out`);
    result = { content: [{ type: "text", text: String(await run().catch((error) => error)) }] };
  }
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
}
