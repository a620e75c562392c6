import { readable } from "../src/chat/text";
import type { Todo } from "../src/protocol.generated";
import { fill, h } from "./dom";
import { icon } from "./icons";

const ICONS = { pending: "ring", in_progress: "started", completed: "check" } as const;

/** The model's to-do list. Closed, it shows the item in progress. */
export class Todos {
  private readonly summary = h("summary");
  private readonly list = h("ul");
  readonly element = h("details", "todos", this.summary, this.list);
  private shown?: Todo[];

  show(todos: Todo[]): void {
    this.element.hidden = !todos.length;
    if (!todos.length || todos === this.shown) return;
    this.shown = todos;
    const done = todos.filter(({ status }) => status === "completed").length;
    const current = todos.find(({ status }) => status === "in_progress")?.content ?? "";
    const progress = h("b", "", `To do ${done}/${todos.length}`);
    fill(this.summary, icon("chevron"), progress, h("span", "muted clip", readable(current)));
    const rows = todos.map(({ status, content }) =>
      h("li", status, icon(ICONS[status]), readable(content)),
    );
    fill(this.list, ...rows);
  }
}
