// A server on the official SDK that also speaks revision 2026-07-28, which
// server-everything and server-filesystem do not.
import { McpServer, fromJsonSchema } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

serveStdio(() => {
  const server = new McpServer({ name: "both-eras", version: "1" });
  if (process.argv.includes("--no-tools")) return server;

  const schema = fromJsonSchema({
    type: "object",
    properties: { message: { type: "string" } },
    required: ["message"],
  });
  server.registerTool("echo", { inputSchema: schema, outputSchema: schema }, ({ message }) => ({
    content: [{ type: "text", text: message }],
    structuredContent: { message },
  }));
  return server;
});
