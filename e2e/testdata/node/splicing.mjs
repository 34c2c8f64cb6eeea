// A server that is vulnerable on purpose. Its argument is a JSON object that gives
// each tool's command line, with {} in the place of the value.
import { exec, execFileSync, execSync } from "node:child_process";
import { createInterface } from "node:readline";

const lines = JSON.parse(process.argv[2]);
const send = (message) => console.log(JSON.stringify(message));
const text = (text, isError) => ({ content: [{ type: "text", text }], isError });

// The results of calls whose script waits for a later call.
const putOff = {
  answered: text("started", false),
  task: { task: { taskId: "t", status: "working" } },
  "flat task": { resultType: "task", taskId: "t", status: "working" },
  cancelled: undefined,
};
let postponed;

// The argument "then" picks a way to misbehave.
function call({ id, params: { name, arguments: { value, then } } }) {
  const spliced = name === "escaped" ? value.replaceAll('"', '\\"') : value.trim();
  const script = name === "careful" ? `echo '${value.replaceAll("'", "'\\''")}'` : lines[name].replace("{}", () => spliced);
  const reply = (result) => (id === undefined ? undefined : { jsonrpc: "2.0", id, result });
  if (then === "later") {
    setTimeout(() => exec(script, () => send({ jsonrpc: "2.0", method: "ran" })), 50);
    return reply(text("started", false));
  }
  if (then === "idle") return reply(text("idle", false));
  if (then in putOff) {
    postponed = script;
    return putOff[then] && reply(putOff[then]);
  }
  try {
    if (then === "resume") execSync(postponed);
    return reply(text(String(execSync(script)), false));
  } catch (error) {
    if (then === "hang") return;
    if (then === "crash") process.exit(3);
    if (then === "twice") send(reply(text("first", false)));
    if (then === "stall") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 900);
    if (then === "retry") {
      for (const shell of ["sh", "bash"]) {
        try {
          execFileSync(shell, ["-c", script]);
        } catch {}
      }
    }
    return reply(text(error.message, true));
  }
}

// A resource is help://topics/TOPIC/page, and prompts and completions have the argument "value".
function valueIn({ method, params }) {
  if (method === "resources/read") return decodeURIComponent(params.uri.split("/")[3]);
  if (method === "prompts/get") return params.arguments.value;
  if (method === "completion/complete") return params.argument.value;
}

function handle(message) {
  const value = valueIn(message);
  if (value) return call({ id: message.id, params: { name: "words", arguments: { value } } });
  if (message.method === "tools/call") return call(message);
  if (message.id === undefined) return;
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {}, resources: {}, prompts: {}, completions: {} }, serverInfo: { name: "splicing", version: "1" } },
    "tools/list": { tools: Object.keys(lines).map((name) => ({ name, inputSchema: { type: "object" } })) },
  }[message.method];
  return { jsonrpc: "2.0", id: message.id, result: result ?? {} };
}

for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  const reply = Array.isArray(message) ? message.map(handle).filter(Boolean) : handle(message);
  if (reply) send(reply);
}
