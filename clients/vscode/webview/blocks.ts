// Small parts of the transcript.
import type { Block } from "../src/chat/messages";
import { readable, visible } from "../src/chat/text";
import type { FileBlock, ImageBlock } from "../src/protocol.generated";
import { button, fold, h, host, labelled } from "./dom";
import { icon, type IconName } from "./icons";
import { Prose } from "./markdown";

export function note(
  kind: "muted" | "warning" | "error",
  name: IconName,
  text: string,
): HTMLElement {
  return h("div", `note ${kind}`, icon(name), h("span", "", readable(text)));
}

export function aside(title: string, text: string): HTMLElement {
  return fold("aside", [icon("chevron"), visible(title)], () => new Prose().finish(text).element);
}

export function fileChip({ path, startLine, endLine }: FileBlock): HTMLElement {
  const end = endLine && endLine !== startLine ? `–${endLine}` : "";
  const name = `${path.split("/").at(-1) ?? path}${startLine ? `:${startLine}${end}` : ""}`;
  const open = { type: "file", path, line: startLine ?? 1 } as const;
  const chip = button("chip", open, icon("file"), h("span", "clip", visible(name)));
  chip.title = path;
  return chip;
}

export function picture({ mediaType, data, hash }: ImageBlock, sessionId = ""): HTMLElement {
  const image = h("img", "picture");
  image.alt = "An attached image";
  if (data) image.src = `data:${mediaType};base64,${data}`;
  else if (hash) {
    Object.assign(image.dataset, { hash, mediaType });
    host.postMessage({ type: "image", sessionId, hash });
  }
  return image;
}

/** Fills in the pictures that came with only a hash. */
export function showImage(hash: string, data: string): void {
  for (const image of document.images) {
    if (image.dataset.hash === hash) image.src = `data:${image.dataset.mediaType};base64,${data}`;
  }
}

export function prompt(content: Block[], sessionId: string): HTMLElement {
  const parts = content.map((block) => {
    if (block.type === "file") return fileChip(block);
    if (block.type === "image") return picture(block, sessionId);
    return block.type === "text" && h("div", "words", readable(block.text));
  });
  return h("div", "prompt", ...parts);
}

export function turnActions(turn: number, changedFiles: boolean): HTMLElement {
  const action = (
    type: "changes" | "rewind" | "fork",
    name: IconName,
    text: string,
    tip: string,
  ) => {
    const element = button("quiet", { type, turn }, icon(name), text);
    element.title = tip;
    return element;
  };
  const row = h(
    "div",
    "turn-actions",
    changedFiles && action("changes", "diff", "Changes", "Show what this turn changed"),
    action("rewind", "rewind", "Rewind", "Take back this turn and later ones"),
    action("fork", "fork", "Fork", "Go on from here in a copy of the session"),
  );
  row.role = "group";
  return labelled(row, `Turn ${turn}`);
}
