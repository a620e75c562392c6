// Gets up-to-date diagnostics out of the editor, also for unopened files.
import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { resolved } from "./daemon";
import { allTabs, documentOf, tabsOf, uriOf } from "./tabs";

const POLL_MS = 25;
const QUIET_MS = 500; // servers report in parts, and several may cover one file
const MAX_BYTES = 1024 * 1024;

function fileStat(path: string) {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

/** A path under the name that the window has for it, which may lead through a link. */
function uriFor(path: string): vscode.Uri {
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const root = resolved(uri.fsPath);
    if (path.startsWith(`${root}/`)) {
      return vscode.Uri.joinPath(uri, path.slice(root.length));
    }
  }
  return vscode.Uri.file(path);
}

/** VS Code cannot ask a server, and a clean file often gets no report. So time has to tell. */
export class Diagnostics implements vscode.Disposable {
  private readonly changedAt = new WeakMap<vscode.TextDocument, number>();
  private readonly heardAt = new WeakMap<vscode.TextDocument, number>();
  private readonly languageSince = new Map<string, number>();
  private readonly borrowed = new Set<vscode.Uri>();
  private readonly listeners: vscode.Disposable;

  constructor(private readonly waitMs: number) {
    const touch = (document: vscode.TextDocument) => {
      this.changedAt.set(document, Date.now());
      if (!this.languageSince.has(document.languageId)) {
        this.languageSince.set(document.languageId, Date.now());
      }
    };
    vscode.workspace.textDocuments.forEach(touch);
    this.listeners = vscode.Disposable.from(
      vscode.workspace.onDidOpenTextDocument(touch),
      vscode.workspace.onDidChangeTextDocument((event) => touch(event.document)),
      vscode.languages.onDidChangeDiagnostics(({ uris }) => {
        const names = new Set(uris.map(String));
        for (const document of vscode.workspace.textDocuments) {
          if (names.has(document.uri.toString())) {
            this.heardAt.set(document, Date.now());
          }
        }
      }),
      vscode.window.onDidChangeActiveTextEditor((editor) => {
        for (const uri of this.borrowed) {
          if (uri.toString() === editor?.document.uri.toString()) {
            this.borrowed.delete(uri); // the user has taken it up
          }
        }
      }),
    );
  }

  /** The files that servers look at, by the daemon's name for them: most skip those with no tab. */
  watched(): Map<string, vscode.TextDocument> {
    const inTabs = new Set(allTabs().map((tab) => uriOf(tab)?.toString()));
    const documents = vscode.workspace.textDocuments.filter(
      ({ uri }) => uri.scheme === "file" && inTabs.has(uri.toString()),
    );
    return new Map(documents.map((document) => [resolved(document.uri.fsPath), document]));
  }

  /** Opens a file in a background tab. There is no document for a binary or a large one. */
  async open(path: string): Promise<vscode.TextDocument | undefined> {
    const [known, stat, uri] = [this.watched().get(path), fileStat(path), uriFor(path)];
    if (known || !stat?.isFile() || stat.size > MAX_BYTES) {
      return known;
    }
    const document = await vscode.workspace.openTextDocument(uri).then(
      (opened) => opened,
      () => undefined,
    );
    if (document && document.languageId !== "plaintext" && tabsOf(uri).length === 0) {
      const options = { background: true, preview: false, preserveFocus: true };
      await vscode.commands.executeCommand("vscode.open", uri, options);
      this.changedAt.set(document, Date.now());
      this.borrowed.add(uri);
    }
    return document;
  }

  /** Whether the servers have reported on the present text, or have had their time. */
  isSettled(document: vscode.TextDocument): boolean {
    // The editor reloads a file a moment after it was written.
    const written = fileStat(document.uri.fsPath)?.mtimeMs ?? 0;
    const changed = Math.max(this.changedAt.get(document) ?? 0, written);
    const [heard, now] = [this.heardAt.get(document) ?? 0, Date.now()];
    // A language's first file starts its server, which gets one more wait for that.
    const started = (this.languageSince.get(document.languageId) ?? 0) + this.waitMs;
    const isOver = now - Math.max(changed, started) >= this.waitMs;
    return isOver || (heard > changed && now - heard >= QUIET_MS);
  }

  async settle(documents: vscode.TextDocument[], token: vscode.CancellationToken): Promise<void> {
    const deadline = Date.now() + 2 * this.waitMs;
    const isAwaited = (each: vscode.TextDocument) =>
      each.languageId !== "plaintext" && !this.isSettled(each);
    while (documents.some(isAwaited) && Date.now() < deadline && !token.isCancellationRequested) {
      await sleep(POLL_MS);
    }
  }

  /** Closes the tabs that we opened. */
  release(): void {
    const unchanged = [...this.borrowed].filter((uri) => !documentOf(uri)?.isDirty);
    this.borrowed.clear();
    void vscode.window.tabGroups.close(unchanged.flatMap(tabsOf), true);
  }

  dispose(): void {
    this.listeners.dispose();
  }
}

/** In the daemon's form, worst first. */
export function problemsOf(document: vscode.TextDocument, atLeast: vscode.DiagnosticSeverity) {
  return vscode.languages
    .getDiagnostics(document.uri)
    .filter(({ severity }) => severity <= atLeast)
    .map(({ range, message, source, code, severity }) => ({
      line: range.start.line + 1,
      message,
      source,
      code: typeof code === "object" ? code?.value : code,
      severity,
    }))
    .sort((a, b) => a.severity - b.severity || a.line - b.line);
}
