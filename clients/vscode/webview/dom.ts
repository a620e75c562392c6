// Building elements. Strings become text nodes, never markup.
import type { FromView } from "../src/chat/messages";

declare function acquireVsCodeApi(): {
  postMessage(message: FromView): void;
  getState(): { draft: string } | undefined;
  setState(state: { draft: string }): void;
};

export const host = acquireVsCodeApi();

export type Child = Node | string | false | undefined;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** `action` is a function, or a message for the extension. */
export function button(
  className: string,
  action: FromView | (() => void),
  ...children: Child[]
): HTMLButtonElement {
  const element = h("button", className, ...children);
  element.type = "button";
  element.addEventListener("click", (event) => {
    event.preventDefault(); // or a <summary> around it would toggle
    if (typeof action === "function") action();
    else host.postMessage(action);
  });
  return element;
}

export function labelled<E extends HTMLElement>(element: E, label: string): E {
  element.title = element.ariaLabel = label;
  return element;
}

export function textInput(label: string): HTMLInputElement {
  const input = h("input");
  input.placeholder = input.ariaLabel = label;
  return input;
}

/** A section whose body is built when it is first opened. */
export function fold(className: string, summary: Child[], body: () => Node): HTMLDetailsElement {
  const element = h("details", className, h("summary", "", ...summary));
  element.addEventListener("toggle", () => element.append(body()), { once: true });
  return element;
}
