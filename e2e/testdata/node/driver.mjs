// Runs one session of an official TypeScript client. It reads a job as JSON on
// stdin and prints what the client saw. See nodeJob and nodeReport in node_test.go.
import { json } from "node:stream/consumers";

const job = await json(process.stdin);
const info = { name: "sinkguard-e2e", version: "1" };
const capabilities = job.answers ? { elicitation: { form: {} } } : {};
const report = { steps: [], questions: [] };

function answer(request) {
  report.questions.push(request.params);
  return job.answers.shift() ?? { action: "cancel" };
}

async function v1() {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
  const client = new Client(info, { capabilities });
  if (job.answers) client.setRequestHandler(ElicitRequestSchema, answer);
  return { client, StdioClientTransport };
}

async function v2() {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
  if (job.answers) client.setRequestHandler("elicitation/create", answer);
  return { client, StdioClientTransport };
}

const { client, StdioClientTransport } = await { v1, v2 }[job.client]();
const [command, ...args] = job.command;
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
report.era = client.getProtocolEra?.() ?? "legacy";
report.tools = (await client.listTools()).tools;

for (const call of job.calls ?? []) {
  try {
    report.steps.push({ result: await client.callTool(call) });
  } catch (error) {
    report.steps.push({ error: String(error) });
  }
}

await client.close();
process.stdout.write(JSON.stringify(report));
