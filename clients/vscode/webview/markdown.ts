// The only place where a model's text becomes markup: no HTML, no images, no live addresses.
import MarkdownIt from "markdown-it";
import { linkKind, readable } from "../src/chat/text";
import { h, host } from "./dom";
import { highlight } from "./highlight";

const parser = new MarkdownIt({ html: false, linkify: true, highlight }).disable("image");
const { escapeHtml } = parser.utils;
const { rules } = parser.renderer;
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // `main.py` is no web site
parser.validateLink = (target) => linkKind(target) !== undefined;

// Without `href`, nothing but the extension can follow a link. The tooltip is the real target.
rules.link_open = (tokens, index) => {
  const target = escapeHtml(String(tokens[index]?.attrGet("href") ?? ""));
  return `<a role="link" tabindex="0" data-link="${target}" title="${target}">`;
};

const fence = rules.fence;
rules.fence = (...rule) =>
  `<div class="code"><button class="copy" aria-label="Copy the code">Copy</button>${fence?.(...rule) ?? ""}</div>`;

// The content security policy forbids the `style` attribute in which alignment comes.
rules.th_open = rules.td_open = (tokens, index) => {
  const side = /right|center/.exec(String(tokens[index]?.attrGet("style")))?.[0] ?? "left";
  return `<${tokens[index]?.tag ?? "td"} class="${side}">`;
};

export function activate(event: Event): void {
  if (!(event.target instanceof Element)) return;
  const target = event.target.closest<HTMLElement>("[data-link]")?.dataset.link;
  if (target) host.postMessage({ type: "link", target });
  const copy = event.type === "click" && event.target.closest(".copy");
  if (copy) {
    host.postMessage({ type: "copy", text: copy.nextElementSibling?.textContent ?? "" });
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  }
}

/** Makes `parent`'s children from `start` on equal to `source`'s. Kept nodes keep a selection. */
function patch(parent: Node, source: Node, start = 0): void {
  const present = [...parent.childNodes].slice(start);
  const wanted = [...source.childNodes];
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.appendChild(node);
    else if (old.isEqualNode(node)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(node.cloneNode()))
      patch(old, node);
    else old.replaceWith(node);
  });
  for (const old of present.slice(wanted.length)) old.remove();
}

function toNodes(text: string): DocumentFragment {
  const template = h("template");
  template.innerHTML = parser.render(text);
  return template.content;
}

/** Markdown that grows. While it streams, only its last blocks are parsed again. */
export class Prose {
  readonly element = h("div", "prose");
  private text = "";
  private settled = { characters: 0, nodes: 0 };
  private timer?: number;
  private pause = 16;

  append(delta: string): void {
    this.text += readable(delta).replaceAll("\r", "");
    this.timer ??= window.setTimeout(() => this.draw(), this.pause);
  }

  /** Draws the whole text in one piece, since a link's definition may come after its use. */
  finish(text?: string): this {
    window.clearTimeout(this.timer);
    patch(this.element, toNodes(text === undefined ? this.text : readable(text)));
    return this;
  }

  private draw(): void {
    const began = performance.now();
    this.timer = undefined;
    this.settle();
    patch(this.element, toNodes(this.text.slice(this.settled.characters)), this.settled.nodes);
    // One huge block is drawn less often, which leaves most of the time to the user.
    this.pause = Math.max(16, 6 * (performance.now() - began));
  }

  private settle(): void {
    const tail = this.text.slice(this.settled.characters);
    const tokens: Parameters<typeof parser.block.parse>[3] = [];
    parser.block.parse(tail, parser, {}, tokens);
    // The last block may yet turn out to belong to the one before it, so two stay open.
    const line = tokens.filter((token) => token.level === 0 && token.map).at(-2)?.map?.[0];
    if (!line) return;
    const done = `${tail.split("\n", line).join("\n")}\n`;
    const nodes = toNodes(done);
    const count = nodes.childNodes.length;
    patch(this.element, nodes, this.settled.nodes);
    this.settled.characters += done.length;
    this.settled.nodes += count;
  }
}
