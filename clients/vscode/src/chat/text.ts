// Wording that the extension and the webview share.
import type { Block } from "./messages";

const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
// In prose, joiners and variation selectors belong to emoji and to some scripts.
const MISLEADING = /(?![\n\t\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const spell = (character: string) => `⟨U+${hex(character)}⟩`;
const hex = (character: string) =>
  (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");

/** Spells out every character that could hide or reorder text. */
export const visible = (text: string): string => text.replace(UNSEEN, spell);

/** Spells out control characters and those that reorder text. */
export const readable = (text: string): string => text.replace(MISLEADING, spell);

export function textOf(blocks: Block[], type: "text" | "reasoning" = "text"): string {
  return blocks.map((block) => (block.type === type ? block.text : "")).join("");
}

export function relative(path: string, folder: string | undefined): string {
  return folder && path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : path;
}

export function ago(time: number): string {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** Web addresses, and files on this machine with an optional `:LINE` or `#LLINE`. */
export function linkKind(target: string): "web" | "file" | undefined {
  if (/^https?:\/\//i.test(target)) return "web";
  if (/^file:\/\/\/(?![/\\])/i.test(target)) return "file";
  return /^(?![/\\]{2}|#)[^:]+(:\d+([:-]\d+)?)?$/.test(target) ? "file" : undefined;
}
