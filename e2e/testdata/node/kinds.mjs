// Servers that are vulnerable on purpose, each in the way of a kind of real server.
// The argument names the kind.
import { execFileSync, execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const sh = (script, options) => execSync(script, { stdio: "pipe", ...options });
const run = (program, ...args) => execFileSync(program, args, { stdio: "pipe" });
const escaped = (text) => `"${text.replaceAll('"', '\\"')}"`;
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const flag = ([name, value]) => `--${name}=${String(value).includes(" ") ? escaped(value) : value}`;
const files = {
  write_file: (a) => writeFileSync(a.path, a.content),
  read_file: (a) => readFileSync(a.path),
};

const tools = {
  // A program with no shell, whose operands are not set apart by "--".
  git: {
    git_log: (a) => run("git", "log", `-n${a.count ?? 5}`, ...(a.flags ?? []), a.ref ?? "HEAD"),
    git_diff: (a) => run("git", "diff", `${a.from}..${a.to}`, "--", ...(a.paths ?? [])),
    git_commit: (a) => run("git", "commit", "--allow-empty", "-m", a.message),
    git_fetch: (a) => run("git", "fetch", a.remote, a.ref ?? "HEAD"),
    git_archive: (a) => run("git", "archive", `--output=${a.output}`, "HEAD"),
    git_search: (a) => run("git", "log", "--grep", a.pattern),
  },
  // Programs behind a shell, with each way of quoting.
  cli: {
    show: (a) => sh(`git -C "." log -n1 ${a.ref}`),
    find: (a) => sh(`find . -maxdepth 1 ${a.filters}`),
    issue: (a) => sh(`gh issue view ${a.number} --repo ${a.repo}`),
    comment: (a) => sh(`gh issue comment 1 --body ${quoted(a.body)}`),
    convert: (a) => sh(`ffmpeg -ss ${a.start ?? 0} -i "${a.video}" -y "${a.out}/small.mp4"`),
    query: (a) => sh(`sf data query ${Object.entries(a).map(flag).join(" ")}`),
    compile: (a) => sh(`arduino-cli compile ${a.args} 2>&1`),
    mail: (a) => sh(`gh mail --subject ${escaped(a.subject)}`),
  },
  packages: {
    set_version: (a) => sh(`pnpm add "functype@${a.version}"`),
    npm_version: (a) => run("npm", "install", "--offline", "--no-audit", `${a.name}@${a.version}`),
    pip_version: (a) => run("pip", "install", `${a.name}==${a.version}`),
    add: (a) => run(a.python ? "uv" : "pnpm", "add", ...a.packages),
  },
  // No program at all.
  notes: { ...files, search: (a) => a.query },
  "desktop-commander": { ...files, start_process: (a) => run("bash", "-c", a.command) },
  "mcp-server-commands": { run_command: (a) => sh(a.command, { input: a.stdin }) },
  // A shell that no preset knows.
  terminal: { run: (a) => sh(`cd ${a.cwd ?? "."} && ${a.line}`) },
}[process.argv[2]];

function call({ name, arguments: values }) {
  try {
    return { content: [{ type: "text", text: String(tools[name](values) ?? "done") }] };
  } catch (error) {
    return { content: [{ type: "text", text: error.message }], isError: true };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const result = {
    initialize: () => ({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "kinds", version: "1" } }),
    "tools/call": () => call(params),
  }[method]?.();
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
}
