// The approvals and questions that wait. A card never takes the focus.
import type { Card } from "../src/chat/messages";
import { relative, visible } from "../src/chat/text";
import type { ApprovalRequest, QuestionRequest } from "../src/protocol.generated";
import { argumentsView } from "./call";
import { diffView } from "./diff";
import { button, fill, h, host, labelled, textInput, type Child } from "./dom";
import { icon } from "./icons";

// A click that was meant for what was there before must not answer a card.
const GUARD_MS = 400;

function reply(submit: HTMLButtonElement, input: HTMLInputElement): HTMLElement {
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) submit.click();
  });
  return h("div", "reply", input, submit);
}

function approval({ key, call, reason, diff, rule }: ApprovalRequest, cwd: string): Child[] {
  const why = textInput("Reason to deny…");
  const deny = () => host.postMessage({ type: "deny", key, message: why.value.trim() });
  const always = (remember: "session" | "workspace") =>
    button("secondary", { type: "allow", key, remember }, `In this ${remember}`);
  const subject = diff
    ? `${diff.status === "added" ? "Create" : "Edit"} ${relative(diff.path, cwd)}?`
    : `Allow ${call.name}?`;
  return [
    h("h2", "", icon("shield"), h("span", "", visible(subject))),
    h("p", "muted", visible(reason)),
    diff ? diffView(diff.oldText, diff.newText) : argumentsView(call.arguments),
    h(
      "div",
      "buttons",
      button("primary", { type: "allow", key, remember: "once" }, "Allow"),
      diff && button("secondary", { type: "diff", key }, "Open diff"),
      reply(button("secondary", deny, "Deny"), why),
    ),
    rule &&
      h(
        "div",
        "buttons always",
        h("span", "muted", "Always allow ", h("code", "", visible(rule))),
        h("div", "buttons", always("session"), always("workspace")),
      ),
  ];
}

function question({ key, question, options }: QuestionRequest): Child[] {
  const own = textInput(options.length ? "Something else…" : "Your answer…");
  const answer = () => {
    if (own.value.trim()) host.postMessage({ type: "answer", key, answer: own.value.trim() });
  };
  const dismiss = labelled(button("quiet", { type: "dismiss", key }, icon("close")), "Dismiss");
  return [
    h("h2", "", icon("question"), h("span", "", visible(question)), dismiss),
    ...options.map((answer) => button("option", { type: "answer", key, answer }, visible(answer))),
    reply(button("primary", answer, "Answer"), own),
  ];
}

/** Shows the oldest request, and how many are behind it. */
export class Cards {
  readonly element = h("div", "cards");
  private readonly behind = h("div", "muted behind");
  private readonly origin = h("p", "muted origin");
  private key?: string;

  constructor(private readonly onFocusLost: () => void) {
    this.element.ariaLive = "polite";
  }

  show(card: Card | undefined, count: number, foreign: boolean, cwd: string): void {
    const resume =
      card &&
      button("link", { type: "resume", sessionId: card.request.sessionId }, "another session");
    fill(this.origin, foreign && "From ", foreign && resume);
    this.behind.textContent = count > 1 ? `${count - 1} more waiting` : "";
    if (card?.request.key === this.key) return;
    this.key = card?.request.key;
    const hadFocus = document.hasFocus() && this.element.contains(document.activeElement);
    this.element.replaceChildren(...(card ? [this.draw(card, cwd), this.behind] : []));
    if (hadFocus) this.onFocusLost();
  }

  private draw(card: Card, cwd: string): HTMLElement {
    const element = h(
      "fieldset",
      "card",
      ...(card.kind === "approval" ? approval(card.request, cwd) : question(card.request)),
      this.origin,
    );
    element.ariaLabel = card.kind === "approval" ? "Approval" : "Question";
    element.disabled = true;
    setTimeout(() => (element.disabled = false), GUARD_MS);
    return element;
  }
}
