// The connection to the shared daemon. Listeners and handlers outlive each reconnect.
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import * as vscode from "vscode";
import { Connection } from "./connection";
import { prepareLaunch } from "./launch";
import type {
  ClientRequests,
  DaemonNotifications,
  DaemonRequests,
  HookChunks,
} from "./protocol.generated";
import { messageOf, showError } from "./text";

const RESTART_DELAYS_MS = [100, 500, 2000, 5000];
const STABLE_MS = 30_000; // a connection that lasted this long has all its restarts again
const NOTIFICATIONS = ["session/event", "session/changed", "tool/output", "hook/notify"] as const;

type Notification = (typeof NOTIFICATIONS)[number];
type Handler = (params: never, token: vscode.CancellationToken) => Promise<unknown>;

export class Daemon implements vscode.Disposable {
  private readonly log = vscode.window.createOutputChannel("Turngate", { log: true });
  private readonly notified = new vscode.EventEmitter<{ method: string; params: unknown }>();
  private readonly registering = new vscode.EventEmitter<void>();
  private readonly connected = new vscode.EventEmitter<void>();
  private readonly disconnected = new vscode.EventEmitter<void>();
  private readonly problemChanged = new vscode.EventEmitter<string | undefined>();
  private readonly handlers = new Map<string, Handler>();
  private connection?: Connection;
  private connecting?: Promise<Connection>;
  private restarts = 0;
  private timer?: NodeJS.Timeout;
  private disposed = false;

  /** Why there is no connection, if the last attempt failed. */
  problem: string | undefined;
  readonly onProblem = this.problemChanged.event;
  /** Comes first on each connection. Requests start in order, so no turn runs without our hooks. */
  readonly onRegister = this.registering.event;
  readonly onConnect = this.connected.event;
  readonly onDisconnect = this.disconnected.event;

  constructor(private readonly secrets: vscode.SecretStorage) {}

  /** The window's first folder, with links resolved. */
  get workspace(): string | undefined {
    const folder = vscode.workspace.workspaceFolders?.find(({ uri }) => uri.scheme === "file");
    return folder && resolved(folder.uri.fsPath);
  }

  get isConnected(): boolean {
    return this.connection !== undefined;
  }

  /** Connects if need be. */
  async request<M extends keyof ClientRequests>(
    method: M,
    params: ClientRequests[M]["params"],
    token?: vscode.CancellationToken,
  ): Promise<ClientRequests[M]["result"]> {
    const { client } = this.connection ?? (await this.connect());
    return token ? client.sendRequest(method, params, token) : client.sendRequest(method, params);
  }

  async sendChunks(params: HookChunks): Promise<void> {
    await this.connection?.client.sendNotification("hook/chunks", params);
  }

  on<M extends Notification>(
    method: M,
    listener: (params: DaemonNotifications[M]["params"]) => unknown,
  ): vscode.Disposable {
    return this.notified.event((notice) => {
      if (notice.method === method) {
        listener(notice.params as DaemonNotifications[M]["params"]);
      }
    });
  }

  /** Call it before connecting. The token is cancelled on withdrawal, and on disconnect. */
  serve<M extends keyof DaemonRequests>(
    method: M,
    handler: (
      params: DaemonRequests[M]["params"],
      token: vscode.CancellationToken,
    ) => Promise<DaemonRequests[M]["result"]>,
  ): void {
    this.handlers.set(method, handler);
  }

  /** Connects, unless that is done or under way. A failure becomes `problem`. */
  start(): void {
    this.connect().catch(() => undefined);
  }

  /** Connects anew, with the present settings and keys. */
  async restart(): Promise<void> {
    const old = await this.connecting?.catch(() => undefined);
    if (old && old === this.connection) {
      this.drop();
    }
    this.restarts = 0;
    await this.connect();
  }

  dispose(): void {
    this.disposed = true;
    clearTimeout(this.timer);
    this.drop();
  }

  private connect(): Promise<Connection> {
    clearTimeout(this.timer);
    return (this.connecting ??= this.open().catch((error: unknown) => {
      this.connecting = undefined;
      this.setProblem(messageOf(error));
      if (this.restarts > 0) {
        this.retry();
      }
      throw error;
    }));
  }

  private async open(): Promise<Connection> {
    const launch = await prepareLaunch(this.secrets);
    if (this.disposed) {
      throw new Error("The extension has stopped.");
    }
    const connection = new Connection(launch, this.workspace ?? homedir(), this.log);
    this.listen(connection);
    await connection.start();
    const since = Date.now();
    void connection.ended.then(() => {
      if (this.connection === connection) {
        this.restarts = Date.now() - since > STABLE_MS ? 0 : this.restarts;
        this.drop();
        this.retry();
      }
    });
    this.connection = connection;
    this.registering.fire();
    this.setProblem(undefined);
    this.connected.fire();
    return connection;
  }

  private listen({ client }: Connection): void {
    for (const method of NOTIFICATIONS) {
      client.onNotification(method, (params: unknown) => this.notified.fire({ method, params }));
    }
    for (const [method, handler] of this.handlers) {
      client.onRequest(method, async (params: unknown, withdrawn: vscode.CancellationToken) => {
        const source = new vscode.CancellationTokenSource();
        const causes = [withdrawn.onCancellationRequested, this.onDisconnect];
        const listeners = causes.map((cause) => cause(() => source.cancel()));
        try {
          if (withdrawn.isCancellationRequested) {
            throw new vscode.CancellationError();
          }
          return await handler(params as never, source.token);
        } finally {
          vscode.Disposable.from(...listeners).dispose();
        }
      });
    }
  }

  private drop(): void {
    this.connection?.close();
    this.connection = this.connecting = undefined;
    this.disconnected.fire();
  }

  private retry(): void {
    const delay = RESTART_DELAYS_MS[this.restarts++];
    if (delay !== undefined) {
      this.timer = setTimeout(() => this.start(), delay);
      return;
    }
    this.restarts = 0;
    this.setProblem(
      this.problem ?? 'The daemon keeps stopping. "turngate daemon status" names its log.',
    );
    showError(this.problem);
  }

  private setProblem(problem: string | undefined): void {
    if (problem !== this.problem) {
      this.problem = problem;
      this.problemChanged.fire(problem);
    }
  }
}

/** A path as the daemon names it. One that does not exist stays as it is. */
export function resolved(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}
