// Choosing a model, a preset or a stored session.
import * as vscode from "vscode";
import type { Daemon } from "../daemon";
import type { SessionRow } from "../protocol.generated";
import { showError } from "../text";
import { wasUsed, type Chat } from "./chat";
import { ago, visible } from "./text";

const PRESETS = [
  { label: "read-only", detail: "Reads files and runs sandboxed commands. Changes nothing" },
  { label: "ask", detail: "Asks before each edit and command" },
  { label: "workspace-write", detail: "Edits the workspace and runs sandboxed commands unasked" },
  { label: "full-access", detail: "Runs everything unasked, with no sandbox" },
] as const;
const STATUS = { idle: "", running: " · working", waiting: " · waiting for you" };
const FORK = { iconPath: new vscode.ThemeIcon("repo-forked"), tooltip: "Fork" };

/** A quick pick would draw `$(name)` as an icon. */
const label = (text: string) => visible(text).replaceAll("$(", "\\$(");

export async function chooseModel(daemon: Daemon, chat: Chat): Promise<void> {
  const { sessionId, model: current } = await chat.session();
  const { models } = await daemon.request("model/list", { sessionId });
  const rows = models
    .filter(({ available }) => available)
    .map(({ id, contextWindow }) => ({
      id,
      label: label(id),
      description: `${Math.round(contextWindow / 1000)}k tokens${id === current ? " · current" : ""}`,
    }));
  const other = { id: "", label: "$(edit) Another model…" };
  const provider = { id: "", label: "$(key) Choose a provider…" };
  const row = await vscode.window.showQuickPick([...rows, other, provider], { title: "Model" });
  if (row === provider) return vscode.commands.executeCommand("turngate.chooseProvider");
  const typed = { title: "Model", prompt: "PROVIDER/MODEL", value: current };
  const model = row === other ? (await vscode.window.showInputBox(typed))?.trim() : row?.id;
  if (model) await chat.update({ model });
}

export async function choosePreset(chat: Chat): Promise<void> {
  const { permissions } = await chat.session();
  const rows = PRESETS.map((row) => ({
    ...row,
    description: row.label === permissions ? "current" : "",
  }));
  const row = await vscode.window.showQuickPick(rows, { title: "Permissions" });
  if (row) await chat.update({ permissions: row.label });
}

/** The daemon searches titles and messages as the user types. */
export function showHistory(daemon: Daemon, chat: Chat, fail: (error: unknown) => void): void {
  const pick = vscode.window.createQuickPick<vscode.QuickPickItem & { row?: SessionRow }>();
  pick.title = "Sessions";
  pick.placeholder = "Search titles and messages";

  async function search(query: string): Promise<void> {
    pick.busy = true;
    const params = { cwd: daemon.workspace, query: query.trim() || undefined, limit: 200 };
    const { sessions } = await daemon.request("session/list", params);
    if (query !== pick.value) return;
    pick.busy = false;
    const items = sessions.filter(wasUsed).map((row) => ({
      row,
      label: label(row.title || "Untitled"),
      description: ago(row.updatedAt) + STATUS[row.status],
      buttons: [FORK],
      alwaysShow: true,
    }));
    pick.items = items.length ? items : [{ label: "No sessions found", alwaysShow: true }];
  }

  function finish(row: SessionRow | undefined, action: (sessionId: string) => Promise<void>): void {
    if (!row) return;
    pick.hide();
    action(row.sessionId).catch(fail);
  }

  pick.onDidChangeValue((query) => search(query).catch(showError));
  pick.onDidAccept(() => finish(pick.selectedItems[0]?.row, (id) => chat.open(id)));
  pick.onDidTriggerItemButton(({ item }) => finish(item.row, (id) => chat.fork(id)));
  pick.onDidHide(() => pick.dispose());
  pick.show();
  search("").catch(showError);
}
