// The diagnostics gate: a turn does not end while there are errors that it introduced.
import * as vscode from "vscode";
import type { CallContext, Turngate } from "./api";
import { type Daemon, resolved } from "./daemon";
import { Diagnostics, problemsOf } from "./diagnostics";
import type { Continue, Diagnostic, ToolReply, TurnStopping } from "./protocol.generated";
import type { Workspaces } from "./workspaces";

const MAX_FILES = 100;
const MAX_LINES = 200;
const LOADING_MS = 10_000; // what a handler may take besides its wait for the servers
const { Error: ERROR, Warning: WARNING } = vscode.DiagnosticSeverity;

/** By path: the errors as a turn began, and the version of the text that had them. */
type Baseline = Map<string, { errors: Diagnostic[]; version: number; doubtful: boolean }>;

class Gate {
  private readonly turns = new Map<string, Baseline>();

  constructor(
    private readonly daemon: Daemon,
    private readonly workspaces: Workspaces,
    private readonly diagnostics: Diagnostics,
  ) {}

  isFollowing(sessionId: string): boolean {
    return this.turns.has(sessionId);
  }

  begin(sessionId: string): void {
    const baseline: Baseline = new Map();
    for (const [path, document] of this.diagnostics.watched()) {
      const [errors, { version }] = [problemsOf(document, ERROR), document];
      baseline.set(path, { errors, version, doubtful: !this.diagnostics.isSettled(document) });
    }
    this.turns.set(sessionId, baseline);
  }

  end(sessionIds = [...this.turns.keys()]): void {
    sessionIds.forEach((id) => this.turns.delete(id));
    if (this.turns.size === 0) {
      this.diagnostics.release();
    }
  }

  /** A user who types during a turn may make errors of their own. */
  noteTyping(document: vscode.TextDocument): void {
    for (const baseline of this.turns.values()) {
      const known = baseline.get(resolved(document.uri.fsPath));
      if (known) {
        known.doubtful = true;
      }
    }
  }

  async judge(turn: TurnStopping, { sessionId, token }: CallContext): Promise<Continue | void> {
    if (turn.changedFiles.length === 0) {
      return;
    }
    const baseline = this.turns.get(sessionId);
    const workspace = await this.workspaces.of(sessionId);
    const checked = new Map<string, vscode.TextDocument>();
    // A change elsewhere may have broken an open file.
    for (const [path, document] of this.diagnostics.watched()) {
      const known = baseline?.get(path);
      const isUntouched = known?.version === document.version && !known.doubtful;
      if (isUntouched && path.startsWith(`${workspace}/`)) {
        checked.set(path, document);
      }
    }
    for (const path of turn.changedFiles.slice(0, MAX_FILES)) {
      const document = await this.diagnostics.open(path);
      if (document) {
        checked.set(path, document);
      }
    }
    await this.diagnostics.settle([...checked.values()], token);
    const before: Record<string, Diagnostic[]> = {};
    const after: Record<string, Diagnostic[]> = {};
    for (const [path, document] of checked) {
      after[path] = problemsOf(document, ERROR);
      // Without a baseline, the daemon goes by the lines and names that the turn changed.
      const known = baseline?.get(path);
      // It has no record of an edit to an unsaved buffer, so there any baseline must do.
      if (known && (!known.doubtful || turn.unsavedFiles?.includes(path))) {
        before[path] = known.errors;
      }
    }
    if (Object.values(after).some((errors) => errors.length > 0)) {
      const params = { sessionId, before, after };
      const { message } = await this.daemon.request("diagnostics/introduced", params);
      // There is no message once the daemon has given up on these errors, and said so.
      return message ? { kind: "continue", message } : undefined;
    }
  }

  /** The `diagnostics` tool. The daemon has resolved the path, and judged it as a read. */
  async describe(path: string, { token }: CallContext): Promise<string | ToolReply> {
    const document = await this.diagnostics.open(path);
    if (!document) {
      return { content: `${path} is not a text file of at most 1 MiB.`, isError: true };
    }
    await this.diagnostics.settle([document], token);
    const lines = problemsOf(document, WARNING).map(({ line, severity, message, code }) => {
      const kind = severity === ERROR ? "error" : "warning";
      return `line ${line}: ${kind}: ${message}${code === undefined ? "" : ` [${code}]`}`;
    });
    const more = lines.length > MAX_LINES ? `\nand ${lines.length - MAX_LINES} more` : "";
    const none = "The editor reports no problems. It may have no checker for this kind of file.";
    return lines.slice(0, MAX_LINES).join("\n") + more || none;
  }
}

export function installGate(daemon: Daemon, api: Turngate, workspaces: Workspaces) {
  const settings = vscode.workspace.getConfiguration("turngate.diagnostics");
  if (!settings.get("enabled", true)) {
    return vscode.Disposable.from();
  }
  const waitMs = settings.get("waitMs", 3000);
  const timeoutMs = 2 * waitMs + LOADING_MS;
  const diagnostics = new Diagnostics(waitMs);
  const gate = new Gate(daemon, workspaces, diagnostics);
  return vscode.Disposable.from(
    diagnostics,
    daemon.on("session/changed", ({ sessionId, status }) => {
      if (status === "idle") {
        gate.end([sessionId]);
      } else if (!gate.isFollowing(sessionId)) {
        gate.begin(sessionId);
      }
    }),
    // A queued turn follows with no change of status.
    daemon.on("session/event", ({ sessionId, event }) => {
      if (event.type === "turn/start" && gate.isFollowing(sessionId)) {
        gate.begin(sessionId);
      }
    }),
    daemon.onDisconnect(() => gate.end()),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.isDirty && document.uri.scheme === "file") {
        gate.noteTyping(document);
      }
    }),
    // It is not missed when the window closes, so it cannot stop a turn.
    api.hook(
      "agent/turn-stopping",
      { id: "diagnostics gate", onFailure: "skip", timeoutMs },
      (turn, context) => gate.judge(turn, context),
    ),
    api.tool(
      {
        name: "diagnostics",
        description: "Get the errors and warnings of one file from the editor's language servers.",
        inputSchema: {
          type: "object",
          properties: { file_path: { type: "string" } },
          required: ["file_path"],
        },
        readsArgument: "file_path",
        timeoutMs,
      },
      (args, context) => gate.describe(args.file_path as string, context),
    ),
  );
}
