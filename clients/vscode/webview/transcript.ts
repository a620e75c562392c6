// Turns a session's events into rows. A row is drawn once, and then only added to.
import { textOf } from "../src/chat/text";
import type { HookDecided, Reason, SessionEvent, Todo } from "../src/protocol.generated";
import { aside, note, prompt, turnActions } from "./blocks";
import { Call } from "./call";
import { button, h } from "./dom";
import { icon } from "./icons";
import { Prose } from "./markdown";

type Kind = "reasoning" | "text";

const VERDICTS: Record<string, string> = {
  deny: "denied this",
  ask: "asked for approval",
  block: "blocked the result",
  reject: "rejected the step",
  continue: "sent the agent back",
  rewrote: "rewrote this",
  fail: "failed the turn",
  failed: "failed",
  timeout: "timed out",
};
const ENDINGS: Record<string, string> = {
  blocked: "A hook stopped the turn",
  limit: "The turn reached a limit",
  "max-tokens": "The reply reached its length limit",
  error: "The turn failed",
  interrupted: "The turn was interrupted",
};

export class Transcript {
  readonly element = h("div", "transcript");
  /** Input that the model has not seen yet. Steering has no `turn`. */
  waiting: { turn?: number; text: string }[] = [];
  context?: { used: number; window: number };
  /** What the model is busy with, when no row shows it. */
  activity = "";
  private seq = -1;
  private changedFiles = false;
  private reply: Partial<Record<Kind, { prose: Prose; row: HTMLElement }>> = {};
  private readonly rows: { seq: number; row: HTMLElement }[] = [];
  private readonly calls = new Map<string, Call>();
  private readonly todoLists: { seq: number; todos: Todo[] }[] = [];
  private readonly rewinds: { seq: number; to: number }[] = [];
  private readonly subagents = new Map<string, Transcript>();

  constructor(
    readonly sessionId: string,
    private readonly cwd: string,
  ) {}

  get todos(): Todo[] {
    return this.todoLists.filter(({ seq }) => this.stands(seq)).at(-1)?.todos ?? [];
  }

  /** This transcript, or a subagent's within it. */
  find(sessionId: string): Transcript | undefined {
    if (sessionId === this.sessionId) return this;
    return [...this.subagents.values()].map((child) => child.find(sessionId)).find(Boolean);
  }

  output(callId: string, text: string): void {
    this.calls.get(callId)?.output(text);
  }

  push({ seq, type, data }: SessionEvent, live: boolean): void {
    this.seq = seq;
    switch (type) {
      case "turn/queued":
        this.waiting.push({ turn: data.turn, text: textOf(data.content) });
        break;
      case "turn/start":
        this.changedFiles = false;
        this.unwait((entry) => entry.turn === data.turn);
        break;
      case "user/message":
        if (data.source === "user") {
          this.unwait((entry) => !entry.turn && entry.text === textOf(data.content));
          this.add(prompt(data.content, this.sessionId));
        } else this.add(aside(`Context from ${data.source}`, textOf(data.content)));
        break;
      case "assistant/chunk":
        if (data.chunk.type === "text-delta") this.part("text").append(data.chunk.text);
        if (data.chunk.type === "reasoning-delta") this.part("reasoning").append(data.chunk.text);
        if (data.chunk.type === "tool-call-delta" && data.chunk.name) {
          this.activity = `Preparing ${data.chunk.name}`;
        }
        break;
      case "assistant/message":
        for (const kind of ["reasoning", "text"] as const) {
          const whole = textOf(data.content, kind);
          if (whole.trim()) this.part(kind).finish(whole);
          else this.reply[kind]?.row.remove();
        }
        this.endReply();
        if (data.usage && data.contextWindow) {
          const used = data.usage.inputTokens + data.usage.outputTokens;
          this.context = { used, window: data.contextWindow };
        }
        break;
      case "request/retry":
        for (const { row } of Object.values(this.reply)) row.remove();
        this.endReply();
        this.add(
          note(
            "warning",
            "warning",
            `Retrying in ${(data.delayMs / 1000).toFixed(1)} s: ${data.message}`,
          ),
        );
        break;
      case "tool/call": {
        const call = new Call(data, this.sessionId, this.cwd);
        this.calls.set(data.callId, call);
        this.add(call.element);
        break;
      }
      case "tool/result":
        this.calls.get(data.callId)?.finish(data);
        this.calls.delete(data.callId);
        this.changedFiles ||= Boolean(data.changedFile);
        break;
      case "approval/asked":
        this.calls.get(data.callId)?.setState("waiting");
        break;
      case "approval/decided":
        this.calls.get(data.callId)?.setState("running");
        if (data.remember) {
          this.remark(
            data.callId,
            note("muted", "shield", `Always allowed in this ${data.remember}`),
          );
        }
        break;
      case "hook/decided":
        this.verdict(data);
        break;
      case "subagent/start": {
        const child = new Transcript(data.sessionId, this.cwd);
        this.subagents.set(data.sessionId, child);
        this.calls.get(data.callId)?.nest(data.sessionId, child.element, live);
        break;
      }
      case "session/notice":
        this.add(note("warning", "info", data.message));
        break;
      case "session/todos":
        this.todoLists.push({ seq, todos: data.todos });
        break;
      case "session/compacted":
        this.context = undefined;
        this.add(aside("Compacted: the model now sees a summary", data.summary)).classList.add(
          "marker",
        );
        break;
      case "session/rewound":
        this.rewind(data.toSeq, Boolean(data.undo));
        break;
      case "turn/end":
        if (!this.unwait((entry) => entry.turn === data.turn))
          this.end(data.turn ?? 0, data.reason);
        break;
      default:
        this.changedFiles ||= (type as string) === "checkpoint";
    }
  }

  /** Takes the first entry that matches off the waiting list, and says whether there was one. */
  unwait(matches: (entry: Transcript["waiting"][number]) => boolean): boolean {
    const index = this.waiting.findIndex(matches);
    if (index >= 0) this.waiting.splice(index, 1);
    return index >= 0;
  }

  private add(row: HTMLElement): HTMLElement {
    this.rows.push({ seq: this.seq, row });
    return this.element.appendChild(row);
  }

  private remark(callId: string | undefined, remark: HTMLElement): void {
    const call = this.calls.get(callId ?? "");
    if (call) call.add(remark);
    else this.add(remark);
  }

  private part(kind: Kind): Prose {
    this.activity = kind === "reasoning" ? "Thinking" : "";
    const known = this.reply[kind];
    if (known) return known.prose;
    const prose = new Prose();
    const row =
      kind === "text"
        ? prose.element
        : h("details", "aside", h("summary", "", icon("chevron"), "Reasoning"), prose.element);
    this.reply[kind] = { prose, row: this.add(row) };
    return prose;
  }

  private endReply(): void {
    this.reply = {};
    this.activity = "";
  }

  private verdict({ hook, outcome, callId, message }: HookDecided): void {
    const verdict = VERDICTS[outcome];
    if (!verdict || (outcome === "rewrote" && !callId)) return;
    const why = message ? `: ${message.length > 300 ? `${message.slice(0, 300)}…` : message}` : "";
    this.remark(callId, note("warning", "flag", `Hook ${hook} ${verdict}${why}`));
  }

  private end(turn: number, { kind, message }: Reason): void {
    for (const { prose } of Object.values(this.reply)) prose.finish();
    this.endReply();
    if (kind === "aborted") this.add(note("muted", "stop", "Stopped"));
    else if (kind !== "completed") {
      const ending = note(
        "error",
        "warning",
        `${ENDINGS[kind] ?? kind}${message ? `: ${message}` : ""}`,
      );
      const mend = h(
        "div",
        "buttons",
        button(
          "secondary",
          { type: "send", input: [{ type: "text", text: "Continue." }], queue: true },
          "Continue",
        ),
        kind === "error" &&
          button("secondary", { type: "command", name: "chooseModel" }, "Change model"),
      );
      this.add(h("div", "ending", ending, mend));
    }
    this.add(turnActions(turn, this.changedFiles));
  }

  private rewind(to: number, undo: boolean): void {
    this.rewinds.push({ seq: this.seq, to });
    this.context = undefined;
    for (const { seq, row } of this.rows) row.hidden = !this.stands(seq);
    const back = !undo && button("link", { type: "undoRewind" }, "Undo");
    this.add(h("div", "marker rewound", icon("rewind"), undo ? "Rewind undone" : "Rewound", back));
  }

  /** Whether no rewind has taken the event back. A rewind can itself be taken back. */
  private stands(seq: number): boolean {
    let limit = Infinity;
    for (const rewind of [...this.rewinds].reverse()) {
      if (rewind.seq > limit) continue;
      if (seq >= rewind.seq) break;
      limit = rewind.to;
    }
    return seq <= limit;
  }
}
