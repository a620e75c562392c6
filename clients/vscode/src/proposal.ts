// A proposed edit in the diff editor, where the user can change it.
import { basename } from "node:path";
import * as vscode from "vscode";
import { amend } from "./amend";
import { proposals, snapshots } from "./memory";
import type { FileDiff } from "./protocol.generated";
import { documentOf, tabsOf } from "./tabs";

export class Proposal {
  readonly uri: vscode.Uri;
  private readonly original: vscode.Uri;

  constructor(private readonly diff: FileDiff) {
    this.original = snapshots.add(diff.path, diff.oldText);
    this.uri = proposals.add(diff.path, diff.newText);
  }

  async show(): Promise<void> {
    const title = `${basename(this.diff.path)} (proposed, editable)`;
    const options = { preview: false };
    await vscode.commands.executeCommand("vscode.diff", this.original, this.uri, title, options);
  }

  /** The text with the user's edits, unsaved or saved, if there are any. */
  amended(): string | undefined {
    const open = tabsOf(this.uri).length > 0 ? documentOf(this.uri) : undefined;
    const edited = open?.getText() ?? Buffer.from(proposals.readFile(this.uri)).toString();
    const text = amend(this.diff.newText, edited);
    return text === this.diff.newText ? undefined : text;
  }

  async close(): Promise<void> {
    // To memory, so that closing asks nothing. `isDirty` may lag behind the last key.
    await documentOf(this.uri)?.save();
    await vscode.window.tabGroups.close(tabsOf(this.uri), true);
    proposals.remove(this.uri);
    snapshots.remove(this.original);
  }
}
