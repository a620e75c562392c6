// The session that the chat shows: opening it, keeping up with it, and sending it input.
import * as vscode from "vscode";
import type { Daemon } from "../daemon";
import type { SessionInfo, SessionRow, UpdateSession } from "../protocol.generated";
import { messageOf } from "../text";
import { Feed } from "./feed";
import type { InputBlock, Problem } from "./messages";
import { NO_FOLDER, NO_MODEL, noDaemon, noSession } from "./problems";
import { visible } from "./text";
import type { ChatView } from "./view";

const UNKNOWN_SESSION = 1001;
const NO_SUCH_TURN = 1005;
const RECENT = 4;

type Choices = Pick<UpdateSession, "model" | "permissions">;

const codeOf = (error: unknown) => (error as { code?: unknown }).code;

export const wasUsed = (row: SessionRow) => row.title !== "" || row.updatedAt > row.createdAt;

export class Chat {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  info?: SessionInfo;
  /** The session's feed first, and then those of the subagents that the view follows. */
  private feeds: Feed[] = [];
  private work: Promise<unknown> = Promise.resolve();
  private failure?: string;
  private recent: SessionRow[] = [];
  private compaction?: vscode.CancellationTokenSource;

  constructor(
    private readonly daemon: Daemon,
    private readonly view: ChatView,
    private readonly memory: vscode.Memento,
  ) {}

  listen(): vscode.Disposable {
    return vscode.Disposable.from(
      this.daemon.on("session/event", ({ sessionId, event }) =>
        this.feed(sessionId)?.receive([event], true),
      ),
      this.daemon.on("tool/output", (output) => {
        if (this.feed(output.sessionId)) this.view.post({ type: "output", ...output });
      }),
      this.daemon.on("session/changed", (row) => {
        if (row.sessionId === this.info?.sessionId) this.describe({ ...this.info, ...row });
      }),
      this.daemon.onProblem(() => this.describe(this.info)),
      this.daemon.onConnect(() => this.view.ready && this.catchUp()),
    );
  }

  /** Whether the session is the one that is shown, or one of its subagents. */
  shows(sessionId: string): boolean {
    return this.feeds.some((feed) => feed.sessionId === sessionId || feed.subagents.has(sessionId));
  }

  /** Fills a page that has just loaded, with the session that this workspace last showed. */
  async restore(): Promise<void> {
    this.describe(undefined);
    await this.inTurn(() => this.load(this.memory.get<string>("session"), true));
  }

  /** Shows a stored session, or a new one. One that is still empty serves as new. */
  async open(sessionId?: string, cwd = this.daemon.workspace): Promise<void> {
    await this.inTurn(() => {
      const empty = this.feeds[0]?.isEmpty && this.info?.cwd === cwd ? this.info : undefined;
      return this.load(sessionId ?? empty?.sessionId, !sessionId, cwd);
    });
  }

  async catchUp(): Promise<void> {
    await this.inTurn(async () => {
      const [feed, ...subagents] = this.feeds;
      if (!feed) return this.load(this.memory.get<string>("session"), true);
      await this.attach(feed, true);
      await Promise.all(subagents.map((subagent) => subagent.catchUp()));
    });
  }

  async follow(sessionId: string): Promise<void> {
    if (this.feed(sessionId) || !this.shows(sessionId)) return;
    const feed = new Feed(sessionId, this.daemon, this.view);
    this.feeds.push(feed);
    await feed.catchUp();
  }

  /** The session, once it is open and has its preset again. */
  async session(): Promise<SessionInfo> {
    if (!this.daemon.isConnected) await this.daemon.request("hook/list", {}); // which connects
    await this.work;
    if (!this.info || this.failure) await this.catchUp();
    if (!this.info || this.failure) throw new Error(this.failure ?? NO_FOLDER.message);
    return this.info;
  }

  /** Steers the turn that runs, or else starts or queues one. Refused input returns to the prompt. */
  async send(input: InputBlock[], queue: boolean): Promise<void> {
    try {
      const { sessionId, status } = await this.session();
      const start = () => this.daemon.request("turn/start", { sessionId, input });
      if (queue || status === "idle") await start();
      else {
        await this.daemon.request("turn/steer", { sessionId, input }).catch((error: unknown) => {
          if (codeOf(error) !== NO_SUCH_TURN) throw error;
          return start(); // the turn ended meanwhile
        });
      }
    } catch (error) {
      this.view.post({ type: "insert", input });
      throw error;
    }
  }

  async cancel(turn?: number): Promise<void> {
    this.compaction?.cancel();
    if (this.info)
      await this.daemon.request("turn/cancel", { sessionId: this.info.sessionId, turn });
  }

  async update(choices: Choices): Promise<void> {
    const { sessionId } = await this.session();
    const info = await this.daemon.request("session/update", { sessionId, ...choices });
    if (choices.permissions) await this.memory.update(`preset/${sessionId}`, choices.permissions);
    if (sessionId === this.info?.sessionId) this.describe(info);
  }

  async fork(sessionId: string, turn?: number): Promise<void> {
    const copy = await this.daemon.request("session/fork", { sessionId, turn });
    await this.memory.update(`preset/${copy.sessionId}`, this.preset(sessionId));
    await this.open(copy.sessionId);
  }

  async compact(): Promise<void> {
    const { sessionId } = await this.session();
    if (this.compaction) return;
    const { token } = (this.compaction = new vscode.CancellationTokenSource());
    this.describe(this.info);
    try {
      await this.daemon.request("session/compact", { sessionId }, token);
    } catch (error) {
      if (!token.isCancellationRequested) throw error;
    } finally {
      this.compaction = undefined;
      this.describe(this.info);
    }
  }

  private feed(sessionId: string): Feed | undefined {
    return this.feeds.find((feed) => feed.sessionId === sessionId);
  }

  /** The daemon forgets a session's preset when it unloads the session. */
  private preset(sessionId: string): Choices["permissions"] {
    return this.memory.get(`preset/${sessionId}`);
  }

  /** Opens one session at a time. A failure becomes the view's problem. */
  private inTurn(job: () => Promise<void>): Promise<unknown> {
    return (this.work = this.work.then(async () => {
      this.failure = undefined;
      await job().catch((error: unknown) => (this.failure = messageOf(error)));
      this.describe(this.info);
    }));
  }

  private async load(
    wanted: string | undefined,
    orNew: boolean,
    cwd = this.daemon.workspace,
  ): Promise<void> {
    if (!cwd) return;
    const sessionId = wanted ?? (await this.daemon.request("session/new", { cwd })).sessionId;
    this.close();
    const feed = new Feed(sessionId, this.daemon, this.view);
    this.feeds = [feed];
    this.view.post({ type: "reset", sessionId, cwd });
    void this.memory.update("session", sessionId);
    await this.attach(feed, orNew && wanted !== undefined);
  }

  private async attach(feed: Feed, orNew: boolean): Promise<void> {
    const { sessionId } = feed;
    const permissions = this.preset(sessionId);
    let info: SessionInfo;
    try {
      info = await feed.catchUp();
    } catch (error) {
      if (!orNew || codeOf(error) !== UNKNOWN_SESSION) throw error;
      void this.memory.update(`preset/${sessionId}`, undefined);
      return this.load(undefined, false); // it was deleted
    }
    this.describe(info);
    if (permissions && permissions !== info.permissions) {
      this.describe(await this.daemon.request("session/update", { sessionId, permissions }));
    }
    if (info.lastSeq < 0) {
      const { sessions } = await this.daemon.request("session/list", { cwd: info.cwd, limit: 50 });
      this.recent = sessions
        .filter((row) => wasUsed(row) && row.sessionId !== sessionId)
        .slice(0, RECENT);
    }
  }

  /** A session that is at work stays attached, so that its approvals still come here. */
  private close(): void {
    for (const feed of this.feeds) {
      feed.closed = true;
      if (this.info?.status !== "idle") continue;
      this.daemon.request("session/detach", { sessionId: feed.sessionId }).catch(() => undefined);
    }
    this.recent = [];
    this.describe(undefined);
  }

  private problem(): Problem | undefined {
    if (this.daemon.problem) return noDaemon(this.daemon.problem);
    if (this.failure) return noSession(this.failure);
    if (this.info) return this.info.model ? undefined : NO_MODEL;
    return this.daemon.workspace ? undefined : NO_FOLDER;
  }

  private describe(session: SessionInfo | undefined): void {
    this.info = session;
    const compacting = this.compaction !== undefined;
    this.view.post({
      type: "state",
      state: { session, problem: this.problem(), recent: this.recent, compacting },
    });
    this.view.setTitle(visible(session?.title ?? ""));
    this.changed.fire();
  }
}
