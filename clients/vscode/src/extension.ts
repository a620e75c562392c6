import * as vscode from "vscode";
import type { Turngate } from "./api";
import { Approvals } from "./approvals";
import { registerChat } from "./chat";
import { Daemon } from "./daemon";
import { installGate } from "./gate";
import { createApi } from "./hooks";
import { installMustPass } from "./mustPass";
import { registerReview } from "./review";
import { registerSetup } from "./setup";
import { showError } from "./text";
import { registerTrust } from "./trust";
import { Workspaces } from "./workspaces";

const LAUNCH_SETTINGS = ["turngate.path", "turngate.args", "turngate.model"];

/** Installs something anew whenever its settings change. */
function following(section: string, install: () => vscode.Disposable): vscode.Disposable {
  let installed = install();
  const listener = vscode.workspace.onDidChangeConfiguration((change) => {
    if (change.affectsConfiguration(section)) {
      installed.dispose();
      installed = install();
    }
  });
  return vscode.Disposable.from(listener, { dispose: () => void installed.dispose() });
}

export function activate(context: vscode.ExtensionContext): Turngate {
  const daemon = new Daemon(context.secrets);
  const api = createApi(daemon);
  const approvals = new Approvals(daemon);
  const workspaces = new Workspaces(daemon);
  context.subscriptions.push(
    daemon, // first, so that a turn sees our hooks as lost, not as removed, and waits for a reload
    registerReview(approvals),
    registerTrust(daemon),
    registerSetup(context, daemon),
    following("turngate.diagnostics", () => installGate(daemon, api, workspaces)),
    following("turngate.mustPass", () => installMustPass(context, daemon, api, workspaces)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => daemon.start()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (LAUNCH_SETTINGS.some((name) => change.affectsConfiguration(name))) {
        daemon.restart().catch(showError);
      }
    }),
  );
  registerChat(context, daemon, approvals);
  daemon.start(); // at once: a script's turn may be waiting for an approval, or for our hooks
  return api;
}
