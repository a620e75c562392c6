import type { Daemon } from "./daemon";

/** The workspace of each session that this window covers. */
export class Workspaces {
  private readonly known = new Map<string, string>();

  constructor(private readonly daemon: Daemon) {
    daemon.on("session/changed", (row) => this.known.set(row.sessionId, row.cwd));
  }

  async of(sessionId: string): Promise<string> {
    if (!this.known.has(sessionId)) {
      // Its turn began before we connected, so it is among the newest.
      const { sessions } = await this.daemon.request("session/list", { limit: 1000 });
      sessions.forEach((row) => this.known.set(row.sessionId, row.cwd));
    }
    const cwd = this.known.get(sessionId);
    if (!cwd) {
      throw new Error(`The workspace of session ${sessionId} is not known.`);
    }
    return cwd;
  }
}
