// One session's events, handed to the view in order, with no gap or repeat.
import type { Daemon } from "../daemon";
import type { Event, SessionEvent, SessionInfo } from "../protocol.generated";
import type { ChatView } from "./view";

const PAGE = 1000;
const UNSHOWN = new Set(["request/header", "step/start", "step/end"]);

export class Feed {
  /** The sessions of its subagents, as far as it has read. */
  readonly subagents = new Set<string>();
  closed = false;
  private seq = -1;

  constructor(
    readonly sessionId: string,
    private readonly daemon: Daemon,
    private readonly view: ChatView,
  ) {}

  get isEmpty(): boolean {
    return this.seq < 0;
  }

  /** Reads what was missed in pages, and then follows live. */
  async catchUp(): Promise<SessionInfo> {
    const { sessionId } = this;
    for (let more = true; more && !this.closed;) {
      const page = await this.daemon.request("session/events", {
        sessionId,
        afterSeq: this.seq,
        limit: PAGE,
      });
      this.receive(page.events, false);
      more = page.more;
    }
    return this.daemon.request("session/attach", {
      sessionId,
      afterSeq: this.closed ? undefined : this.seq,
    });
  }

  receive(incoming: (Event | SessionEvent)[], live: boolean): void {
    const events: SessionEvent[] = [];
    for (const event of incoming as SessionEvent[]) {
      if (event.seq !== this.seq + 1) continue; // seen already, or still to come in a page
      this.seq = event.seq;
      if (event.type === "subagent/start") this.subagents.add(event.data.sessionId);
      if (!UNSHOWN.has(event.type)) events.push(event);
    }
    if (events.length > 0 && !this.closed) {
      this.view.post({ type: "events", sessionId: this.sessionId, events, live });
    }
  }
}
