// The webview in the side bar, and the line to it.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { isFromView, type FromView, type ToView } from "./messages";

export const VIEW_ID = "turngate.chat";
const BATCH_MS = 16;

function page(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = randomUUID();
  const address = (name: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'; img-src data:; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<link nonce="${nonce}" rel="stylesheet" href="${address("webview.css")}">
<title>Turngate</title>
</head>
<body><script nonce="${nonce}" src="${address("webview.js")}"></script></body>
</html>`;
}

export class ChatView implements vscode.WebviewViewProvider {
  private readonly received = new vscode.EventEmitter<FromView>();
  readonly onMessage = this.received.event;
  private view?: vscode.WebviewView;
  private outbox: ToView[] = [];
  private timer?: NodeJS.Timeout;
  private onReady: (() => void)[] = [];
  private waiting = 0;
  /** Whether the page has loaded. Until then, what is posted is dropped. */
  ready = false;

  constructor(private readonly extension: vscode.Uri) {}

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const dist = vscode.Uri.joinPath(this.extension, "dist");
    this.view = view;
    this.ready = false;
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    view.webview.onDidReceiveMessage((message: unknown) => {
      if (!isFromView(message)) return;
      this.ready ||= message.type === "ready";
      this.received.fire(message);
      for (const resolve of this.onReady.splice(0)) resolve();
    });
    view.onDidDispose(() => {
      if (this.view !== view) return;
      this.view = undefined;
      this.ready = false;
    });
    view.webview.html = page(view.webview, dist);
    this.setBadge(this.waiting);
  }

  /** Shows the chat, with the cursor in its prompt. */
  async reveal(): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW_ID}.focus`);
    if (!this.ready) await new Promise<void>((resolve) => this.onReady.push(resolve));
    this.post({ type: "focus" });
  }

  setBadge(count: number): void {
    this.waiting = count;
    // VS Code keeps the old badge when it is given none, and hides one of 0.
    if (this.view)
      this.view.badge = { value: count, tooltip: count ? `${count} waiting for you` : "" };
  }

  setTitle(title: string): void {
    if (this.view) this.view.title = title || undefined;
  }

  /** The first message goes at once; those that follow it closely go together, once a frame. */
  post(message: ToView): void {
    if (!this.ready) return;
    this.outbox.push(message);
    this.timer ??= setTimeout(() => this.flush());
  }

  private flush(): void {
    this.timer = undefined;
    if (this.outbox.length === 0) return;
    void this.view?.webview.postMessage(this.outbox.splice(0));
    this.timer = setTimeout(() => this.flush(), BATCH_MS);
  }
}
