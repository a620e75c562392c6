// One gated turn from Node, on the JSON-RPC library that language clients use.
//     npm install vscode-jsonrpc
//     node gate.cjs "PROMPT" [--model PROVIDER/MODEL ...]
const { spawn } = require("node:child_process");
const { createMessageConnection } = require("vscode-jsonrpc/node");

async function main(prompt, ...flags) {
  const daemon = spawn("turngate", ["serve", ...flags], { stdio: ["pipe", "pipe", "inherit"] });
  const rpc = createMessageConnection(daemon.stdout, daemon.stdin);
  daemon.on("close", () => rpc.dispose()); // or a request would wait for ever
  rpc.onRequest("hook/invoke", ({ payload }) =>
    payload.arguments.command.includes("deploy")
      ? { kind: "deny", reason: "No deploys from here." }
      : { kind: "next" },
  );
  rpc.listen();
  try {
    await rpc.sendRequest("initialize", { capabilities: {} });
    const gate = { id: "no-deploys", event: "tools/pre-execute", tools: ["bash"] };
    await rpc.sendRequest("hook/register", gate);
    const { sessionId } = await rpc.sendRequest("session/new", { cwd: process.cwd() });
    const { reason, text } = await rpc.sendRequest("turn/run", { sessionId, input: prompt });
    console.log(JSON.stringify({ reason, text }));
    process.exitCode = reason.kind === "completed" ? 0 : 1;
  } finally {
    daemon.stdin.end(); // the daemon ends when its stdin closes
  }
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 2;
});
