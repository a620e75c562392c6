// The prompt box, with its attachments and the session's controls.
import { IMAGE_TYPES, type InputBlock } from "../src/chat/messages";
import { visible } from "../src/chat/text";
import type { FileBlock, ImageBlock, SessionInfo } from "../src/protocol.generated";
import { fileChip, picture } from "./blocks";
import { button, fill, h, host, labelled } from "./dom";
import { icon } from "./icons";
import { Mentions } from "./mentions";

const MAX_IMAGE_BYTES = 3.75 * 2 ** 20; // 5 MiB in base64, which every provider takes

interface Listener {
  sent(input: InputBlock[], steers: boolean): void;
  failed(message: string): void;
}

export class Composer {
  readonly element: HTMLElement;
  readonly input = h("textarea");
  readonly mentions = new Mentions(this.input);
  private readonly tray = h("div", "tray");
  private readonly model = h("span", "clip");
  private readonly preset = h("span", "clip");
  private readonly context = button("quiet context", { type: "command", name: "compact" });
  private readonly send = button("primary round", () => this.submit(false), icon("send"));
  private readonly queue = button("quiet", () => this.submit(true), icon("queue"));
  private readonly stop = button(
    "secondary round",
    { type: "command", name: "cancel" },
    icon("stop"),
  );
  private attachments: (FileBlock | ImageBlock)[] = [];
  private busy = false;
  private lastPrompt = "";

  constructor(private readonly listener: Listener) {
    const { input } = this;
    Object.assign(input, { rows: 1, ariaLabel: "Prompt", value: host.getState()?.draft ?? "" });
    input.addEventListener("input", () => this.changed());
    input.addEventListener("keydown", (event) => {
      if (event.isComposing || !(this.mentions.handle(event) || this.handle(event))) return;
      event.preventDefault();
      event.stopPropagation();
    });
    input.addEventListener("paste", (event) => {
      const files = [...(event.clipboardData?.files ?? [])];
      if (files.length) event.preventDefault();
      for (const file of files) this.attachImage(file);
    });
    const model = button(
      "quiet picker",
      { type: "command", name: "chooseModel" },
      icon("model"),
      this.model,
    );
    const preset = button(
      "quiet picker",
      { type: "command", name: "choosePreset" },
      icon("shield"),
      this.preset,
    );
    model.title = "Change the model";
    preset.title = "Change the permissions";
    const controls = h(
      "div",
      "controls",
      model,
      preset,
      h("span", "spring"),
      this.context,
      labelled(this.queue, "Queue for the next turn (Alt+Enter)"),
      labelled(this.stop, "Stop (Escape)"),
      this.send,
    );
    this.element = h("div", "composer", this.mentions.element, this.tray, input, controls);
    this.describe(undefined);
  }

  describe(session: SessionInfo | undefined): void {
    this.busy = session !== undefined && session.status !== "idle";
    this.model.textContent = visible(session?.model?.replace(/^[^/]*\//, "") ?? "Model");
    this.preset.textContent = this.preset.dataset.preset = session?.permissions ?? "Permissions";
    this.input.placeholder = this.busy ? "Steer the agent…" : "Ask anything, @ for files";
    labelled(this.send, this.busy ? "Steer this turn (Enter)" : "Send (Enter)");
    this.changed();
  }

  showContext(context: { used: number; window: number } | undefined): void {
    this.context.hidden = !context;
    if (!context) return;
    const percent = `${Math.min(100, Math.ceil((100 * context.used) / context.window))}%`;
    if (this.context.textContent !== percent) fill(this.context, h("span", "gauge"), percent);
    this.context.style.setProperty("--fill", percent);
    const tokens = `${context.used.toLocaleString()} of ${context.window.toLocaleString()} tokens`;
    labelled(this.context, `Context: ${tokens}. Click to compact`);
  }

  /** Adds to the draft: a selection, or input that could not be sent. */
  insert(blocks: InputBlock[]): void {
    for (const block of blocks) {
      if (block.type !== "text") this.attachments.push(block);
      else this.input.value = [block.text, this.input.value].filter(Boolean).join("\n");
    }
    this.drawTray();
  }

  private handle(event: KeyboardEvent): boolean {
    if (event.key === "Enter" && !event.shiftKey) this.submit(event.altKey);
    else if (event.key === "Escape" && this.busy) this.stop.click();
    else if (event.key === "ArrowUp" && !this.input.value)
      this.insert([{ type: "text", text: this.lastPrompt }]);
    else return false;
    return true;
  }

  private submit(queue: boolean): void {
    const text = this.input.value.trim();
    const input: InputBlock[] = text
      ? [{ type: "text", text }, ...this.attachments]
      : this.attachments;
    if (!input.length) return;
    host.postMessage({ type: "send", input, queue });
    this.listener.sent(input, this.busy && !queue);
    this.lastPrompt = text;
    this.input.value = "";
    this.attachments = [];
    this.drawTray();
    this.input.focus();
  }

  private attachImage(file: File): void {
    const mediaType = IMAGE_TYPES.find((type) => type === file.type);
    if (!mediaType)
      return this.listener.failed(`${file.name} is not a PNG, JPEG, GIF or WebP image.`);
    if (file.size > MAX_IMAGE_BYTES) return this.listener.failed(`${file.name} is over 3.75 MiB.`);
    const reader = new FileReader();
    reader.addEventListener("load", () => {
      this.insert([{ type: "image", mediaType, data: (reader.result as string).split(",")[1] }]);
    });
    reader.readAsDataURL(file);
  }

  private drawTray(): void {
    const items = this.attachments.map((block, index) => {
      const remove = () => {
        this.attachments.splice(index, 1);
        this.drawTray();
        this.input.focus();
      };
      const shown = block.type === "file" ? fileChip(block) : picture(block);
      return h(
        "span",
        "attachment",
        shown,
        labelled(button("quiet", remove, icon("close")), "Remove"),
      );
    });
    fill(this.tray, ...items);
    this.changed();
  }

  private changed(): void {
    const empty = !this.input.value.trim() && !this.attachments.length;
    this.send.disabled = empty;
    this.send.hidden = this.busy && empty;
    this.queue.hidden = !this.busy || empty;
    this.stop.hidden = !this.busy;
    host.setState({ draft: this.input.value });
  }
}
