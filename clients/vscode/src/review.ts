// The commands of the notification, and of the diff editor's title bar.
import * as vscode from "vscode";
import type { Approvals } from "./approvals";
import { proposals, snapshots } from "./memory";
import type { Approval, ApprovalRequest } from "./protocol.generated";
import { allTabs, uriOf } from "./tabs";
import { plain } from "./text";

async function allowAlways({ rule }: ApprovalRequest): Promise<Approval | undefined> {
  if (!rule) {
    void vscode.window.showInformationMessage("A hook or a rule asks about this edit each time.");
    return undefined;
  }
  const choices = [
    { label: "In this session", remember: "session" },
    { label: "In this workspace", remember: "workspace" },
  ] as const;
  const choice = await vscode.window.showQuickPick(choices, {
    title: `Always allow ${plain(rule)}`,
  });
  return choice && { decision: "allow", remember: choice.remember };
}

async function deny({ title }: ApprovalRequest): Promise<Approval | undefined> {
  const message = await vscode.window.showInputBox({
    title: `Deny ${plain(title)}`,
    placeHolder: "Tell the agent why, or leave this empty",
  });
  return message === undefined ? undefined : { decision: "deny", ...(message ? { message } : {}) };
}

export function registerReview(approvals: Approvals): vscode.Disposable {
  const action = (name: string, ask: (request: ApprovalRequest) => Promise<Approval | undefined>) =>
    vscode.commands.registerCommand(name, async (uri?: vscode.Uri) => {
      const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
      const request = approvals.requestAt(uri ?? (tab && uriOf(tab)));
      const answer = request && (await ask(request));
      if (request && answer) {
        approvals.answer(request.key, answer);
      }
    });

  async function review(key?: string): Promise<void> {
    const found = approvals.pending.find(({ request }) => !key || request.key === key);
    if (found?.kind === "approval" && found.request.diff) {
      await approvals.showDiff(found.request.key);
    } else {
      await vscode.commands.executeCommand("turngate.chat.focus");
    }
  }

  // A reload restores these tabs, but not their text.
  const stale = allTabs().filter((tab) => uriOf(tab)?.scheme === proposals.scheme && !tab.isDirty);
  void vscode.window.tabGroups.close(stale, true);
  return vscode.Disposable.from(
    snapshots.register({ isReadonly: true }),
    proposals.register({ isReadonly: false }),
    vscode.commands.registerCommand("turngate.review", review),
    action("turngate.diff.allow", () => Promise.resolve({ decision: "allow" })),
    action("turngate.diff.allowAlways", allowAlways),
    action("turngate.diff.deny", deny),
  );
}
