// A tool call: one line, which opens to its arguments and output.
import { readable, relative, textOf, visible } from "../src/chat/text";
import type { ToolCalled, ToolFinished } from "../src/protocol.generated";
import { note, picture } from "./blocks";
import { diffView } from "./diff";
import { button, fill, h, host, labelled } from "./dom";
import { icon } from "./icons";

const LIVE_CHARACTERS = 8000;
const ICONS = { running: "spinner", waiting: "pause", done: "check", failed: "close" } as const;
// eslint-disable-next-line no-control-regex -- a terminal's colour and cursor codes
const TERMINAL_CODES = /\u001b\[[0-9;?]*[A-Za-z]/g;

const plain = (output: string) => readable(output.replace(TERMINAL_CODES, "")).trimEnd();

/** Strings are shown as they are: JSON's escapes would make a command hard to judge. */
export function argumentsView(values: Record<string, unknown>): HTMLElement {
  const entries = Object.entries(values);
  const rows = entries.map(([name, value]) =>
    h(
      "div",
      "",
      name === "command" ? h("span", "muted", "$ ") : h("span", "muted", `${visible(name)}: `),
      visible(typeof value === "string" ? value : JSON.stringify(value, undefined, 2)),
    ),
  );
  return h("pre", "arguments", ...rows);
}

export class Call {
  readonly element: HTMLElement;
  private readonly mark = h("span", "mark");
  private readonly body = h("div", "body");
  private readonly details: HTMLDetailsElement;
  private live?: HTMLElement;
  private tail = "";
  private result?: ToolFinished;
  private subagent?: { sessionId: string; element: HTMLElement };

  constructor(
    private readonly call: ToolCalled,
    private readonly sessionId: string,
    cwd: string,
  ) {
    const { name, path } = call;
    const title = call.title ?? name;
    const subject = path
      ? button("link clip", { type: "file", path, line: this.line() }, visible(relative(path, cwd)))
      : h(
          "span",
          "clip",
          visible(title.startsWith(name) ? title.slice(name.length).replace(/^:? /, "") : title),
        );
    subject.title = title;
    const summary = h(
      "summary",
      "",
      this.mark,
      h("b", "", visible(name)),
      subject,
      icon("chevron"),
    );
    this.details = h("details", "", summary, this.body);
    this.details.addEventListener("toggle", () => this.draw());
    this.element = h("div", "call", this.details);
    this.setState(name === "ask_user" ? "waiting" : "running");
  }

  setState(state: keyof typeof ICONS): void {
    this.element.dataset.state = state;
    this.mark.role = "img";
    fill(labelled(this.mark, state), icon(ICONS[state]));
  }

  /** The end of the output shows under the call while it runs. */
  output(text: string): void {
    if (this.result) return;
    this.live ??= this.element.appendChild(h("pre", "live"));
    this.tail = (this.tail + text).slice(-LIVE_CHARACTERS);
    fill(this.live, h("div", "", plain(this.tail)));
  }

  nest(sessionId: string, element: HTMLElement, open: boolean): void {
    this.subagent = { sessionId, element };
    this.details.open ||= open;
  }

  add(remark: HTMLElement): void {
    this.element.append(remark);
  }

  finish(result: ToolFinished): void {
    this.result = result;
    this.live?.remove();
    this.setState(result.isError ? "failed" : "done");
    if (result.arguments) this.add(note("muted", "info", "Amended before it ran"));
    if (result.isError && !this.element.querySelector(":scope > .warning")) {
      const lastLine = plain(textOf(result.content)).split("\n").at(-1) ?? "";
      this.add(h("div", "why", lastLine.slice(0, 300)));
    }
    this.draw();
  }

  private line(): number {
    const { offset } = this.call.arguments;
    return typeof offset === "number" && offset >= 1 ? Math.floor(offset) : 1;
  }

  private draw(): void {
    if (!this.details.open) return;
    const { result, subagent } = this;
    if (subagent && !result?.isError) {
      host.postMessage({ type: "follow", sessionId: subagent.sessionId });
      return fill(this.body, subagent.element);
    }
    const values = result?.arguments ?? this.call.arguments;
    const before = values.old_string ?? "";
    const after = values.new_string ?? values.content;
    const isEdit = this.call.path && typeof before === "string" && typeof after === "string";
    const output = plain(textOf(result?.content ?? []));
    fill(
      this.body,
      isEdit ? diffView(asLines(before), asLines(after)) : argumentsView(values),
      output && h("pre", "output", output),
      ...(result?.content ?? []).map(
        (block) => block.type === "image" && picture(block, this.sessionId),
      ),
    );
  }
}

function asLines(text: string): string {
  return !text || text.endsWith("\n") ? text : `${text}\n`;
}
