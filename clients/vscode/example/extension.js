// @ts-check
const vscode = require("vscode");

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  /** @type {import("../src/api").Turngate} */
  const turngate = vscode.extensions.getExtension("turngate.turngate")?.exports;

  context.subscriptions.push(
    turngate.guard({ id: "example: no deploys", tools: ["bash"] }, (call) =>
      String(call.arguments.command).includes("deploy") ? "Deploy by hand." : undefined,
    ),

    turngate.hook("tools/pre-execute", { id: "example: uv", tools: ["bash"] }, (call, { next }) => {
      const command = String(call.arguments.command).replace(/\bpip install\b/, "uv add");
      return next({ arguments: { ...call.arguments, command } });
    }),

    turngate.tool(
      {
        name: "open_tabs",
        description: "List the tabs that the user has open.",
        inputSchema: { type: "object" },
      },
      () => {
        const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
        return tabs.map((tab) => tab.label).join("\n") || "No tab is open.";
      },
    ),
  );
};
