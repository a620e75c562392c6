// The chat in the side bar, and its commands.
import * as vscode from "vscode";
import type { Approvals } from "../approvals";
import { showChanges } from "../changes";
import type { Daemon } from "../daemon";
import { messageOf, showError } from "../text";
import { act, type Parts } from "./actions";
import { Chat } from "./chat";
import { selection } from "./files";
import type { InputBlock } from "./messages";
import { chooseModel, choosePreset, showHistory } from "./pickers";
import { ChatView, VIEW_ID } from "./view";

/** Keeps the view's card and badge in step with what waits. */
function showCards({ daemon, approvals, chat, view }: Parts): vscode.Disposable {
  let shown = "";
  function update(): void {
    const [oldest] = approvals.pending;
    const count = approvals.pending.length;
    const foreign = oldest !== undefined && !chat.shows(oldest.request.sessionId);
    const summary = JSON.stringify([oldest?.request.key, count, foreign]);
    if (summary === shown) return; // a diff can be large
    shown = summary;
    view.setBadge(count);
    view.post({ type: "cards", first: oldest, count, foreign, cwd: daemon.workspace ?? "" });
  }
  approvals.isShown = () => view.visible;
  return vscode.Disposable.from(
    approvals.onChange(update),
    chat.onChange(update),
    view.onMessage(({ type }) => {
      if (type !== "ready") return;
      shown = "";
      update();
    }),
  );
}

export function registerChat(
  context: vscode.ExtensionContext,
  daemon: Daemon,
  approvals: Approvals,
): void {
  const view = new ChatView(context.extensionUri);
  const chat = new Chat(daemon, view, context.workspaceState);
  const parts = { daemon, approvals, chat, view };

  function fail(error: unknown): void {
    if (view.visible) view.post({ type: "failure", message: messageOf(error) });
    else showError(error);
  }

  /** A code action waits its turn, and never steers other work. */
  async function runAction({
    input,
    cwd,
  }: {
    input: InputBlock[] | string;
    cwd: string;
  }): Promise<void> {
    const session = await chat.session().catch(() => undefined);
    if (session?.cwd !== cwd) await chat.open(undefined, cwd);
    await chat.send(typeof input === "string" ? [{ type: "text", text: input }] : input, true);
  }

  const commands: Record<string, (argument: never) => unknown> = {
    openChat: () => undefined,
    newSession: () => chat.open(),
    history: () => showHistory(daemon, chat, fail),
    fork: async () => chat.fork((await chat.session()).sessionId),
    showChanges: async () => showChanges(daemon, (await chat.session()).sessionId),
    chooseModel: () => chooseModel(daemon, chat),
    choosePreset: () => choosePreset(chat),
    compact: () => chat.compact(),
    fix: runAction,
    explain: runAction,
  };
  const register = (name: string, run: (argument: never) => Promise<unknown>) =>
    vscode.commands.registerCommand(`turngate.${name}`, (argument: never) =>
      run(argument).catch(fail),
    );

  context.subscriptions.push(
    vscode.window.registerWebviewViewProvider(VIEW_ID, view, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    chat.listen(),
    showCards(parts),
    view.onMessage((message) => act(message, parts).catch(fail)),
    register("cancel", () => chat.cancel()),
    register("addSelection", async (uri: unknown) => {
      const input = selection(uri instanceof vscode.Uri ? uri : undefined);
      await view.reveal();
      view.post({ type: "insert", input });
    }),
    ...Object.entries(commands).map(([name, run]) =>
      register(name, async (argument) => {
        // Focus that arrived late would close a quick pick.
        if (!view.visible || !view.ready || name === "openChat" || name === "newSession")
          await view.reveal();
        await run(argument);
      }),
    ),
  );
}
