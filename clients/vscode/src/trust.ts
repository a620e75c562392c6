// The daemon ignores a workspace's own configuration until the user has read and trusted it.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { snapshots } from "./memory";
import { showError, visible } from "./text";

async function review(daemon: Daemon, cwd: string): Promise<void> {
  const { trusted, digest, files } = await daemon.request("trust/status", { cwd });
  if (trusted) {
    void vscode.window.showInformationMessage("This workspace's configuration is trusted.");
    return;
  }
  // The text that the digest covers, which the disk may no longer have.
  const parts = Object.entries(files).map(([path, text]) => `──── ${path}\n\n${text}`);
  const text = visible(parts.join("\n\n").replaceAll("\r\n", "\n"));
  const uri = snapshots.add("/Turngate configuration.txt", text);
  await vscode.window.showTextDocument(uri);
  const question = "These files can run code and change permissions. Do you trust them?";
  if ((await vscode.window.showWarningMessage(question, "Trust", "Not Now")) === "Trust") {
    await daemon.request("trust/grant", { cwd, digest });
    void vscode.window.showInformationMessage("Trusted. It applies from the next turn.");
  }
}

export function registerTrust(daemon: Daemon): vscode.Disposable {
  const offered = new Set<string>();

  async function offer(cwd: string): Promise<void> {
    const { trusted, digest } = await daemon.request("trust/status", { cwd });
    if (trusted || offered.has(digest)) {
      return;
    }
    offered.add(digest);
    const notice = "This workspace's Turngate configuration is ignored until you trust it.";
    if (await vscode.window.showInformationMessage(notice, "Review")) {
      await review(daemon, cwd);
    }
  }

  const inWorkspace = (action: (cwd: string) => Promise<void>) => () =>
    daemon.workspace && action(daemon.workspace).catch(showError);
  return vscode.Disposable.from(
    daemon.onConnect(inWorkspace(offer)),
    vscode.commands.registerCommand(
      "turngate.trust",
      inWorkspace((cwd) => review(daemon, cwd)),
    ),
  );
}
