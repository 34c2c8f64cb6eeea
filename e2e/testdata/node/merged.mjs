// Uses server-everything, server-filesystem and server-memory through the proxy that
// its arguments start, and kills the first in the middle of a call.
// Usage: merged.mjs FILE PIDFILE COMMAND [ARG...]
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CreateMessageRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [file, pidFile, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "sinkguard-e2e", version: "1" }, { capabilities: { sampling: {} } });
client.setRequestHandler(CreateMessageRequestSchema, () => ({ role: "assistant", model: "m", content: { type: "text", text: "sampled" } }));
let changes = 0;
client.setNotificationHandler(ToolListChangedNotificationSchema, () => changes++);
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const call = async (name, args, options) => JSON.stringify(await client.callTool({ name, arguments: args }, undefined, options));
async function listed(...names) {
  for (;;) {
    const seen = changes;
    const { tools } = await client.listTools();
    if (names.every((name) => tools.some((tool) => tool.name === name))) return tools;
    while (changes === seen) await sleep(10);
  }
}
// A list leaves out a server that is slow to answer it.
async function until(find) {
  for (;; await sleep(50)) {
    const found = await find();
    if (found) return found;
  }
}
async function useTheOthers() {
  assert.match(await call("files__read_text_file", { path: file }), /on disk/);
  assert.match(await call("memory__read_graph", {}), /remembered/);
}

const tools = await listed("everything__trigger-sampling-request", "files__read_text_file", "memory__read_graph", "execute_command");
assert(!tools.some((tool) => tool.name === "files__write_file"));
assert.match(await call("files__write_file", { path: file, content: "changed" }), /left out by proxy.tools/);
assert.match(await call("everything__echo", { message: "a; id" }), /deny_shell_metachar/);
assert.match(await call("everything__trigger-sampling-request", { prompt: "p" }), /sampled/);
assert.match(await call("execute_command", { command: "echo a b | wc -w" }), /"stdout":" *2/);
await call("memory__create_entities", { entities: [{ name: "remembered", entityType: "t", observations: [] }] });
await useTheOthers();

await until(async () => (await client.listPrompts()).prompts.some((prompt) => prompt.name === "everything__simple-prompt"));
assert((await client.getPrompt({ name: "everything__simple-prompt" })).messages.length);
const ref = { type: "ref/prompt", name: "everything__completable-prompt" };
assert.deepEqual((await client.complete({ ref, argument: { name: "department", value: "Eng" } })).completion.values, ["Engineering"]);
const { uri } = await until(async () => (await client.listResources()).resources.find(({ uri }) => uri.startsWith("demo:")));
for (const known of [uri, "demo://resource/dynamic/text/1"]) assert((await client.readResource({ uri: known })).contents.length);
await client.subscribeResource({ uri });

const onprogress = () => process.kill(Number(readFileSync(pidFile, "utf8")), "SIGKILL");
await assert.rejects(call("everything__trigger-long-running-operation", { duration: 100, steps: 200 }, { onprogress }), /server "everything".*stopped/);
await useTheOthers();
await until(async () => /Echo: back/.test(await call("everything__echo", { message: "back" }).catch(String)));
await listed("everything__echo");
await client.close();
