// What each message from the webview does.
import * as vscode from "vscode";
import type { Approvals } from "../approvals";
import { rewind, showChanges } from "../changes";
import type { Daemon } from "../daemon";
import type { Chat } from "./chat";
import { findFiles, openFile, openLink } from "./files";
import { COMMANDS, type FromView } from "./messages";
import type { ChatView } from "./view";

export interface Parts {
  daemon: Daemon;
  approvals: Approvals;
  chat: Chat;
  view: ChatView;
}

export async function act(
  message: FromView,
  { daemon, approvals, chat, view }: Parts,
): Promise<unknown> {
  const current = async () => (await chat.session()).sessionId;
  const cwd = chat.info?.cwd ?? daemon.workspace ?? "/";
  switch (message.type) {
    case "ready":
      return chat.restore();
    case "retry":
      return chat.catchUp();
    case "command":
      return vscode.commands.executeCommand(COMMANDS[message.name]);
    case "send":
      return chat.send(message.input, message.queue);
    case "unqueue":
      return chat.cancel(message.turn);
    case "changes":
      return showChanges(daemon, await current(), message.turn);
    case "rewind":
      return rewind(daemon, await current(), message.turn);
    case "undoRewind": {
      const sessionId = await current();
      const { conflicts } = await daemon.request("session/rewind", { sessionId, undo: true });
      if (conflicts.length === 0) return;
      throw new Error(`Left alone, since they have other changes: ${conflicts.join(", ")}`);
    }
    case "fork":
      return chat.fork(await current(), message.turn);
    case "resume":
      return chat.open(message.sessionId);
    case "follow":
      return chat.follow(message.sessionId);
    case "image": {
      const { sessionId, hash } = message;
      const { data } = await daemon.request("session/image", { sessionId, hash });
      return view.post({ type: "image", hash, data });
    }
    case "allow": {
      const remember = message.remember === "once" ? undefined : message.remember;
      return approvals.answer(message.key, { decision: "allow", remember });
    }
    case "deny":
      return approvals.answer(message.key, {
        decision: "deny",
        message: message.message || undefined,
      });
    case "diff":
      return approvals.showDiff(message.key);
    case "answer":
      return approvals.answer(message.key, { answer: message.answer });
    case "dismiss":
      return approvals.answer(message.key, {});
    case "findFiles":
      return view.post({
        type: "files",
        query: message.query,
        paths: await findFiles(message.query, cwd),
      });
    case "file":
      return openFile(message.path, message.line);
    case "link":
      return openLink(message.target, cwd);
    case "copy":
      return vscode.env.clipboard.writeText(message.text);
  }
}
