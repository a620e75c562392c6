import { structuredPatch } from "diff";
import { visible } from "../src/chat/text";
import { h } from "./dom";

const MAX_ROWS = 400;
const KINDS: Record<string, string> = { "+": "added", "-": "removed", "\\": "muted" };

/** The changed lines, with a little context. */
export function diffView(before: string, after: string): HTMLElement {
  const patch = structuredPatch("", "", before, after, "", "", { context: 2, timeout: 100 });
  if (!patch) return h("p", "muted", "The change is too large to preview here.");
  const lines = patch.hunks.flatMap((hunk, index) => (index ? ["\\⋯", ...hunk.lines] : hunk.lines));
  const rows = lines
    .slice(0, MAX_ROWS)
    .map((line) =>
      h("div", KINDS[line.charAt(0)], visible(line.replace(/^\\/, " ").replace(/\r$/, ""))),
    );
  const rest = lines.length - rows.length;
  return h("pre", "diff", ...rows, rest > 0 && h("div", "muted", ` … and ${rest} more lines`));
}
