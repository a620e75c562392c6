// One run of `turngate attach`, as a language server.
import { spawn } from "node:child_process";
import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient } from "vscode-languageclient/node";
import type { InitializeParams } from "vscode-languageclient/node";
import type { Launch } from "./launch";

const STDERR_KEPT = 4000;

class Client extends LanguageClient {
  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { turngate: { approvals: true, coverWorkspace: true } };
  }

  /** Only logs. What the program said of its failure is more use than the library's pop-ups. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Connection {
  readonly client: LanguageClient;
  /** Gives the reason, once the process has ended. */
  readonly ended: Promise<string>;
  private readonly child;

  constructor(launch: Launch, cwd: string, outputChannel: vscode.LogOutputChannel) {
    const child = (this.child = spawn(launch.program, launch.args, { cwd, env: launch.env }));
    let said = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      said = (said + text).slice(-STDERR_KEPT);
      outputChannel.append(text);
    });
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(error.message));
      child.on("close", (status, signal) => {
        const reason = said.trim().replace(/^turngate: /, "");
        resolve(reason || `"turngate attach" ended with ${signal ?? `status ${String(status)}`}.`);
      });
    });
    const streams = () => Promise.resolve({ reader: child.stdout, writer: child.stdin });
    this.client = new Client("turngate", "Turngate", streams, {
      documentSelector: [{ scheme: "file" }],
      outputChannel,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
      },
    });
  }

  /** Rejects with the program's own complaint. */
  async start(): Promise<void> {
    const started = this.client.start().catch(() => {
      this.close();
      return this.ended;
    });
    const failure = await Promise.race([started, this.ended]);
    if (typeof failure === "string") {
      throw new Error(failure);
    }
  }

  /** Ends the relay. The shared daemon and its turns go on. */
  close(): void {
    this.child.kill();
  }
}
