// The setting `turngate.mustPass.command`: a turn that changed files goes on until it passes.
import * as vscode from "vscode";
import type { Turngate } from "./api";
import { failureOf } from "./command";
import { type Daemon, resolved } from "./daemon";
import { storedVariables } from "./launch";
import { plain, visible } from "./text";
import type { Workspaces } from "./workspaces";

const CONSENT_MS = 60_000;

function commandsFor(folder?: vscode.WorkspaceFolder) {
  const all = vscode.workspace
    .getConfiguration("turngate.mustPass", folder)
    .inspect<unknown>("command");
  const text = (value: unknown) => (typeof value === "string" ? value.trim() : "");
  return {
    user: text(all?.globalValue),
    repository: text(all?.workspaceFolderValue) || text(all?.workspaceValue),
  };
}

/** A repository's settings, which the agent can write too, need consent for each exact command. */
async function consents(memory: vscode.Memento, cwd: string, line: string): Promise<boolean> {
  const key = JSON.stringify(["mustPass", cwd, line]);
  if (memory.get(key) === undefined) {
    const choice = await vscode.window.showWarningMessage(
      "Run this workspace's command before each turn ends?",
      { modal: true, detail: `${visible(line)}\n\nIt runs as you, outside the sandbox.` },
      "Allow",
      "Never",
    );
    await memory.update(key, choice && choice === "Allow");
  }
  return memory.get(key) === true;
}

/** The user's command, then the repository's: it can add a check, but not take one away. */
async function planFor(memory: vscode.Memento, workspace: string) {
  const folder = vscode.workspace.workspaceFolders
    ?.map((each) => ({ each, root: resolved(each.uri.fsPath) }))
    .sort((a, b) => b.root.length - a.root.length)
    .find(({ root }) => `${workspace}/`.startsWith(`${root}/`));
  const cwd = folder?.root ?? workspace;
  const { user, repository } = commandsFor(folder?.each);
  const agreed = folder && repository && (await consents(memory, cwd, repository));
  return { cwd, lines: new Set([user, agreed ? repository : ""].filter(Boolean)) };
}

export function installMustPass(
  context: vscode.ExtensionContext,
  daemon: Daemon,
  api: Turngate,
  workspaces: Workspaces,
): vscode.Disposable {
  const scopes = [undefined, ...(vscode.workspace.workspaceFolders ?? [])];
  if (!scopes.map(commandsFor).some(({ user, repository }) => user || repository)) {
    return vscode.Disposable.from();
  }
  const timeoutSeconds = vscode.workspace.getConfiguration("turngate.mustPass").get("timeout", 600);
  const options = { id: "turngate.mustPass", timeoutMs: 2 * timeoutSeconds * 1000 + CONSENT_MS };
  return api.hook("agent/turn-stopping", options, async (turn, { sessionId, token }) => {
    if (turn.changedFiles.length === 0) {
      return;
    }
    const { cwd, lines } = await planFor(context.workspaceState, await workspaces.of(sessionId));
    const { keyVariables } = await daemon.request("model/list", { sessionId });
    const secrets = await storedVariables(context.secrets);
    for (const line of lines) {
      if (token.isCancellationRequested) {
        throw new vscode.CancellationError();
      }
      const failure = await vscode.window.withProgress(
        { location: vscode.ProgressLocation.Window, title: `Turngate: ${plain(line)}` },
        () => failureOf({ line, cwd, keyVariables, secrets, timeoutSeconds }, token),
      );
      if (failure) {
        const unsaved = turn.unsavedFiles?.join(", ");
        const note = unsaved ? `\n\nIt did not see the unsaved changes in ${unsaved}.` : "";
        return { kind: "continue", message: `\`${line}\` must pass, but it ${failure}${note}` };
      }
    }
  });
}
