import * as vscode from "vscode";

const MAX_NOTICE = 400;

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Spells out what is invisible, or would reorder the text around it. Line feeds and tabs stay. */
export function visible(text: string): string {
  const spell = (found: string) => `\\u{${(found.codePointAt(0) ?? 0).toString(16)}}`;
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, spell);
}

/** For a notification or a prompt, where `[label](command:…)` would be a link that runs it. */
export function plain(text: string): string {
  const short = text.length > MAX_NOTICE ? `${text.slice(0, MAX_NOTICE)}…` : text;
  return visible(short).replaceAll("](", "] (");
}

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(`Turngate: ${plain(messageOf(error))}`);
}
