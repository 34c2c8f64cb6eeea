// Runs each line of input in sandbox-runtime and prints its output as JSON. As in
// sinkguard, the sandbox is set up once, with a writable workspace and no network.
import { execSync } from "node:child_process";
import { createInterface } from "node:readline";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
});
for await (const script of createInterface({ input: process.stdin })) {
  const stdout = execSync(await SandboxManager.wrapWithSandbox(script), { encoding: "utf8", stdio: "pipe" });
  SandboxManager.cleanupAfterCommand();
  console.log(JSON.stringify(stdout));
}
await SandboxManager.reset();
