// The chat's page: lays out the parts, and hands them what the extension sends.
import type { State, ToView } from "../src/chat/messages";
import { readable, textOf, visible } from "../src/chat/text";
import { note, showImage } from "./blocks";
import { Cards } from "./cards";
import { Composer } from "./composer";
import { button, fill, h, host, labelled } from "./dom";
import { icon } from "./icons";
import { activate } from "./markdown";
import "./styles/base.css";
import "./styles/transcript.css";
import "./styles/prose.css";
import "./styles/dock.css";
import { Todos } from "./todos";
import { Transcript } from "./transcript";
import { banner, welcome } from "./welcome";

let state: State = { recent: [], compacting: false };
let transcript = new Transcript("", "");
let following = true; // the end of the transcript, until the user scrolls up

const intro = h("div", "welcome");
const notices = h("div", "notices");
const activity = h("span");
const status = h("div", "status muted", icon("spinner"), activity);
const page = h("div", "page", notices, intro, transcript.element, status);
const scroller = h("main", "", page);
const latest = labelled(button("secondary round latest", follow, icon("send")), "Go to the end");
const trouble = h("div");
const failure = h("div");
const waiting = h("div", "waiting");
const todos = new Todos();
const cards = new Cards(() => composer.input.focus());
const composer: Composer = new Composer({
  failed: showFailure,
  sent(input, steers) {
    if (steers) transcript.waiting.push({ text: textOf(input) });
    fill(failure);
    refresh();
    follow();
  },
});

function follow(): void {
  following = latest.hidden = true;
  scroller.scrollTop = scroller.scrollHeight;
}

function showFailure(message: string): void {
  const dismiss = labelled(
    button("quiet", () => fill(failure), icon("close")),
    "Dismiss",
  );
  fill(failure, h("div", "banner failure", note("error", "warning", message), dismiss));
}

function describe(next: State): void {
  state = next;
  fill(intro, ...welcome(state));
  fill(trouble, banner(state));
  notices.hidden = Boolean(state.problem); // which says the same, with a button
  const parent = state.session?.parentSessionId;
  fill(
    notices,
    parent &&
      button("link", { type: "resume", sessionId: parent }, "Back to this subagent's session"),
    ...(state.session?.notices ?? []).map((notice) => note("warning", "info", notice)),
  );
  composer.describe(state.session);
}

/** Brings up to date all that depends on both the state and the transcript. */
function refresh(): void {
  const empty = !transcript.element.hasChildNodes();
  intro.hidden = !empty || (!state.problem && (state.session?.lastSeq ?? -1) > 0);
  trouble.hidden = empty;
  status.hidden =
    Boolean(state.problem) || !(state.compacting || state.session?.status === "running");
  const doing = state.compacting ? "Compacting" : transcript.activity || "Working";
  activity.textContent = `${visible(doing)}…`;
  todos.show(transcript.todos);
  composer.showContext(transcript.context);
  const rows = transcript.waiting.map(({ turn, text }) =>
    h(
      "div",
      "",
      h("span", "muted", turn ? "Queued" : "Next step"),
      h("span", "clip spring", readable(text)),
      !!turn &&
        labelled(button("quiet", { type: "unqueue", turn }, icon("close")), "Take off the queue"),
    ),
  );
  // A button that is replaced between press and release would lose its click.
  const next = h("div", "waiting", ...rows);
  if (!next.isEqualNode(waiting)) fill(waiting, ...rows);
}

function receive(message: ToView): void {
  switch (message.type) {
    case "state":
      return describe(message.state);
    case "reset": {
      const old = transcript.element;
      transcript = new Transcript(message.sessionId, message.cwd);
      old.replaceWith(transcript.element);
      fill(failure);
      return follow();
    }
    case "events": {
      const target = transcript.find(message.sessionId);
      for (const event of message.events) target?.push(event, message.live);
      return;
    }
    case "output":
      return transcript.find(message.sessionId)?.output(message.callId, message.text);
    case "cards":
      return cards.show(message.first, message.count, message.foreign, message.cwd);
    case "files":
      return composer.mentions.offer(message.query, message.paths);
    case "image":
      return showImage(message.hash, message.data);
    case "insert":
      transcript.unwait(({ turn, text }) => !turn && text === textOf(message.input));
      return composer.insert(message.input);
    case "focus":
      return composer.input.focus();
    case "failure":
      return showFailure(message.message);
  }
}

window.addEventListener("message", (event: MessageEvent<ToView[]>) => {
  if (event.origin !== window.origin) return;
  event.data.forEach(receive);
  refresh();
});
window.addEventListener("focus", () => {
  if (document.activeElement === document.body) composer.input.focus();
});
page.addEventListener("click", (event) => {
  activate(event);
  // What the user opens stays in view.
  if (event.target instanceof Element && event.target.closest("summary")) following = false;
});
page.addEventListener("keydown", (event) => {
  if (event.key === "Enter") activate(event);
});

const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  following = atEnd() || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  latest.hidden = following;
});
const sizes = new ResizeObserver(() => {
  if (following || atEnd()) follow();
  else latest.hidden = false;
  lastTop = scroller.scrollTop;
});
sizes.observe(page);
sizes.observe(scroller);

scroller.tabIndex = 0;
scroller.ariaLabel = "Conversation";
status.role = "status";
failure.role = "alert";
const dock = h(
  "footer",
  "",
  latest,
  cards.element,
  trouble,
  failure,
  todos.element,
  waiting,
  composer.element,
);
document.body.append(scroller, dock);
describe(state);
refresh();
host.postMessage({ type: "ready" });
