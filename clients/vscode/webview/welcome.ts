// What an empty chat shows, and what is wrong, with the button that mends it.
import type { State } from "../src/chat/messages";
import { ago, readable, visible } from "../src/chat/text";
import { note } from "./blocks";
import { button, h, type Child } from "./dom";
import { icon } from "./icons";

const KEYS = [
  ["@", "mention a file"],
  ["Enter", "send, or steer a running turn"],
  ["Alt+Enter", "queue for the next turn"],
  ["Escape", "stop"],
];

function mendButtons({ problem }: State): HTMLElement {
  const buttons = (problem?.actions ?? []).map(({ label, action }, index) =>
    button(index ? "secondary" : "primary", action, label),
  );
  return h("div", "buttons", ...buttons);
}

export function welcome(state: State): Child[] {
  const { problem, recent, session } = state;
  const heading = (title: string, text: string) => [
    icon("gate"),
    h("h1", "", title),
    h("p", "muted", text),
  ];
  if (problem) return [...heading(problem.title, readable(problem.message)), mendButtons(state)];
  if (!session) return heading("Turngate", "Connecting…");
  const rows = recent.map(({ sessionId, title, updatedAt }) =>
    button(
      "quiet",
      { type: "resume", sessionId },
      h("span", "clip", visible(title || "Untitled")),
      h("span", "muted", ago(updatedAt)),
    ),
  );
  const all = button("link", { type: "command", name: "history" }, "All sessions");
  return [
    ...heading(
      "What shall we work on?",
      `Turngate reads, edits and runs code in ${session.cwd.split("/").at(-1)}.`,
    ),
    h(
      "dl",
      "",
      ...KEYS.flatMap(([key, use]) => [h("dt", "", h("kbd", "", key)), h("dd", "muted", use)]),
    ),
    rows.length > 0 && h("nav", "recent", h("h2", "", "Recent", all), ...rows),
  ];
}

/** The problem, for a chat that has rows to show in place of the welcome. */
export function banner(state: State): Child {
  const { problem } = state;
  return (
    problem && h("div", "banner", note("error", "warning", problem.message), mendButtons(state))
  );
}
