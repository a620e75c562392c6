const BOM = "\ufeff";

interface Line {
  text: string;
  ending: string;
}

function linesOf(text: string): Line[] {
  const parts = text.replace(/^\ufeff/, "").split(/(\r\n|\r|\n)/);
  return parts.flatMap((part, at) => (at % 2 ? [] : [{ text: part, ending: parts[at + 1] ?? "" }]));
}

/**
 * The user's version of a proposal, with the byte order mark and the line endings that the editor
 * dropped or made uniform. With no edits, that is `proposed` itself.
 */
export function amend(proposed: string, edited: string): string {
  const [before, after] = [linesOf(proposed), linesOf(edited)];
  const count = (ending: string) => before.filter((line) => line.ending === ending).length;
  const usual = count("\r\n") > count("\n") ? "\r\n" : "\n";
  // The nth line with some text ends as the nth such line did.
  const endings = new Map<string, string[]>();
  for (const { text, ending } of before.reverse()) {
    const known = endings.get(text) ?? [];
    known.push(ending);
    endings.set(text, known);
  }
  const lines = after.map(({ text, ending }, at) => {
    const old = ending && (endings.get(text)?.pop() || usual);
    // A lone CR and the LF of a blank line after it would read as one ending.
    return text + (old === "\r" && after[at + 1]?.text === "" ? usual : old);
  });
  const same = (line: Line, at: number) => line.text === before.at(-1 - at)?.text;
  if (before.length === after.length && after.every(same)) {
    return proposed;
  }
  return (proposed.startsWith(BOM) ? BOM : "") + lines.join("");
}
