// Completes `@file` in the prompt. The daemon reads the files that a prompt mentions.
import { visible } from "../src/chat/text";
import { h, host } from "./dom";

export class Mentions {
  readonly element = h("ul", "mentions");
  private paths: string[] = [];
  private chosen = 0;

  constructor(private readonly input: HTMLTextAreaElement) {
    Object.assign(this.element, {
      id: "mentions",
      role: "listbox",
      ariaLabel: "Files",
      hidden: true,
    });
    input.setAttribute("aria-controls", "mentions");
    input.addEventListener("blur", () => this.list([]));
    input.addEventListener("input", () => {
      const query = this.query();
      if (query === undefined) this.list([]);
      else host.postMessage({ type: "findFiles", query });
    });
  }

  offer(query: string, paths: string[]): void {
    if (query === this.query()) this.list(paths);
  }

  /** Whether the key was for the list. */
  handle({ key }: KeyboardEvent): boolean {
    const path = this.paths[this.chosen];
    if (path === undefined || this.query() === undefined) return false;
    const count = this.paths.length;
    if (key === "ArrowDown") this.list(this.paths, (this.chosen + 1) % count);
    else if (key === "ArrowUp") this.list(this.paths, (this.chosen + count - 1) % count);
    else if (key === "Enter" || key === "Tab") this.accept(path);
    else if (key === "Escape") this.list([]);
    else return false;
    return true;
  }

  private query(): string | undefined {
    return /(?:^|\s)@([^\s"]*)$/.exec(this.input.value.slice(0, this.input.selectionStart))?.[1];
  }

  private accept(path: string): void {
    const end = this.input.selectionStart;
    const mention = /^[\w./-]+$/.test(path) ? `${path} ` : `"${path}" `;
    this.input.setRangeText(mention, end - (this.query()?.length ?? 0), end, "end");
    this.input.dispatchEvent(new Event("input"));
  }

  private list(paths: string[], chosen = 0): void {
    this.paths = paths;
    this.chosen = chosen;
    const rows = paths.map((path, index) => {
      const cut = path.lastIndexOf("/");
      const folder = h("span", "muted clip", visible(path.slice(0, Math.max(cut, 0))));
      const row = h("li", "", visible(path.slice(cut + 1)), folder);
      Object.assign(row, {
        id: `mention-${index}`,
        role: "option",
        ariaSelected: String(index === chosen),
      });
      row.addEventListener("mousedown", (event) => {
        event.preventDefault(); // the focus stays in the prompt
        this.accept(path);
      });
      return row;
    });
    this.element.replaceChildren(...rows);
    this.element.hidden = !rows.length;
    this.input.setAttribute("aria-activedescendant", rows[chosen]?.id ?? "");
    rows[chosen]?.scrollIntoView({ block: "nearest" });
  }
}
