// Runs supergateway, and prints its URL.
//
// It would listen on every interface and has no option for that, so each listen
// here is held to a free port on loopback.
import net from "node:net";

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (...args) {
  return listen.call(this, 0, "127.0.0.1", () => {
    args.find((arg) => typeof arg === "function")?.();
    const { address, port } = this.address();
    console.log(`http://${address}:${port}/mcp`);
  });
};

await import("./node_modules/supergateway/dist/index.js");
