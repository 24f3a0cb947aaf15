// Runs in an agent's sandbox, which has no network. Exposes mcprig's socket on loopback, and starts the agent.
"use strict";
const net = require("net");
const [socket, port, program, ...args] = process.argv.slice(2);

const server = net.createServer({ noDelay: true }, (inside) => {
  const outside = net.connect(socket);
  for (const [from, to] of [[inside, outside], [outside, inside]]) from.on("error", () => to.destroy()).pipe(to);
});
server.listen(Number(port), "127.0.0.1", () => {
  const agent = require("child_process").spawn(program, args, { stdio: "inherit" });
  agent.on("exit", (status) => process.exit(status ?? 128));
  agent.on("error", (error) => {
    console.error(error.message);
    process.exit(127);
  });
});
