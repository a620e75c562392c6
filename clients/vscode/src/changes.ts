// What turns changed, and taking it back.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { snapshots } from "./memory";
import type { LeftOut, RewindResult } from "./protocol.generated";
import { plain, showError, visible } from "./text";

const MAX_LISTED = 12;
const KEPT_DIFFS = 10; // VS Code does not say when a multi-file diff closes

const shown: vscode.Uri[][] = [];

function short(path: string): string {
  return visible(vscode.workspace.asRelativePath(path));
}

function withReason({ path, reason }: LeftOut): string {
  return `${short(path)} (${reason.replaceAll("-", " ")})`;
}

function section(heading: string, names: string[]): string[] {
  const more = names.length > MAX_LISTED ? [`and ${String(names.length - MAX_LISTED)} more`] : [];
  return names.length ? [[heading, ...names.slice(0, MAX_LISTED), ...more].join("\n")] : [];
}

function preview({ restored, conflicts, leftOut }: RewindResult): string {
  return [
    ...(restored.length ? section("Restored:", restored.map(short)) : ["No file is restored."]),
    ...section("Left alone, since they have other changes:", conflicts.map(short)),
    ...section("Not covered:", leftOut.map(withReason)),
  ].join("\n\n");
}

function outcome({ restored, conflicts }: RewindResult): string {
  const count = `${String(restored.length)} ${restored.length === 1 ? "file" : "files"} restored.`;
  const left = conflicts.map(short).join(", ");
  return plain(left ? `${count} Left alone: ${left}` : count);
}

/** Opens the changes of one turn, or of the whole session, as a multi-file diff. */
export async function showChanges(daemon: Daemon, sessionId: string, turn?: number): Promise<void> {
  const { files, leftOut } = await daemon.request("session/diff", { sessionId, turn });
  if (leftOut.length > 0) {
    const names = plain(leftOut.map(withReason).join(", "));
    void vscode.window.showWarningMessage(`Not in this diff: ${names}`);
  } else if (files.length === 0) {
    void vscode.window.showInformationMessage("No files were changed.");
  }
  if (files.length === 0) {
    return;
  }
  const rows = files.map(({ path, oldText, newText, status }) => [
    vscode.Uri.file(path),
    status === "added" ? undefined : snapshots.add(path, oldText),
    status === "deleted" ? undefined : snapshots.add(path, newText),
  ]);
  shown.unshift(rows.flat().filter((uri) => uri !== undefined));
  for (const uri of shown.splice(KEPT_DIFFS).flat()) {
    snapshots.remove(uri);
  }
  const title = turn === undefined ? "Changes of the session" : `Changes of turn ${String(turn)}`;
  await vscode.commands.executeCommand("vscode.changes", title, rows);
}

/** Takes back `turn` and later ones, after a preview. Says whether it did. */
export async function rewind(daemon: Daemon, sessionId: string, turn: number): Promise<boolean> {
  const plan = await daemon.request("session/rewind", { sessionId, turn, dryRun: true });
  const question = `Take back turn ${String(turn)} and all later ones?`;
  const options = { modal: true, detail: preview(plan) };
  if (!(await vscode.window.showWarningMessage(question, options, "Rewind"))) {
    return false;
  }
  const result = await daemon.request("session/rewind", { sessionId, turn });
  offerUndo(daemon, sessionId, result).catch(showError);
  return true;
}

async function offerUndo(daemon: Daemon, sessionId: string, result: RewindResult): Promise<void> {
  if (await vscode.window.showInformationMessage(`Rewound. ${outcome(result)}`, "Undo")) {
    const undone = await daemon.request("session/rewind", { sessionId, undo: true });
    void vscode.window.showInformationMessage(`The rewind is undone. ${outcome(undone)}`);
  }
}
