// The chat's ways to the workspace's files: links, mentions and the selection.
import { basename, resolve } from "node:path";
import * as vscode from "vscode";
import { resolved } from "../daemon";
import type { InputBlock } from "./messages";
import { linkKind, relative } from "./text";

const MAX_FILES = 50_000;
const MAX_OFFERED = 30;
const FRESH_MS = 10_000;

export async function openFile(path: string, line: number): Promise<void> {
  const uri = vscode.Uri.file(path);
  const { type } = await vscode.workspace.fs.stat(uri);
  if (type & vscode.FileType.Directory)
    return vscode.commands.executeCommand("revealInExplorer", uri);
  const selection = new vscode.Range(line - 1, 0, line - 1, 0);
  await vscode.commands.executeCommand("vscode.open", uri, line > 1 ? { selection } : {});
}

export async function openLink(target: string, cwd: string): Promise<void> {
  const kind = linkKind(target);
  if (kind === "web") await vscode.env.openExternal(vscode.Uri.parse(target, true));
  if (kind !== "file") return;
  const [, path = "", line] =
    /^(?:file:\/\/)?(.*?)(?:(?::|#L)([1-9]\d*)[-:\dLC]*|#.*)?$/i.exec(target) ?? [];
  await openFile(resolve(cwd, decodeURIComponent(path)), Number(line ?? 1));
}

/** The selected lines of the active editor, or the whole file. */
export function selection(uri?: vscode.Uri): InputBlock[] {
  const editor = vscode.window.activeTextEditor;
  if (uri && uri.toString() !== editor?.document.uri.toString()) {
    return [{ type: "file", path: resolved(uri.fsPath) }];
  }
  if (!editor) return [];
  const { document } = editor;
  const ranges = editor.selections.filter((range) => !range.isEmpty);
  if (document.uri.scheme !== "file") {
    return [
      {
        type: "text",
        text: ranges.map((range) => document.getText(range)).join("\n") || document.getText(),
      },
    ];
  }
  const path = resolved(document.uri.fsPath);
  if (ranges.length === 0) return [{ type: "file", path }];
  return ranges.map(({ start, end }) => ({
    type: "file",
    path,
    startLine: start.line + 1,
    endLine: end.line + (end.character > 0 ? 1 : 0),
  }));
}

let listing: { cwd: string; time: number; paths: Thenable<string[]> } | undefined;

function listFiles(cwd: string): Thenable<string[]> {
  if (listing?.cwd !== cwd || Date.now() - listing.time > FRESH_MS) {
    const setting = (section: string) =>
      vscode.workspace.getConfiguration(section).get<object>("exclude");
    const excluded = Object.entries({ ...setting("files"), ...setting("search"), "**/.venv": true })
      .filter(([glob, on]) => on && !glob.includes("{")) // braces cannot nest
      .map(([glob]) => glob);
    const found = vscode.workspace.findFiles(
      new vscode.RelativePattern(cwd, "**"),
      `{${excluded.join()}}`,
      MAX_FILES,
    );
    const paths = found.then((uris) => uris.map((uri) => relative(uri.fsPath, cwd)));
    listing = { cwd, time: Date.now(), paths };
  }
  return listing.paths;
}

/** Paths that hold the query: first those whose name starts with it, and short ones before long. */
export async function findFiles(query: string, cwd: string): Promise<string[]> {
  const wanted = query.toLowerCase();
  return (await listFiles(cwd))
    .filter((path) => path.toLowerCase().includes(wanted))
    .map((path) => ({ path, rank: basename(path).toLowerCase().startsWith(wanted) ? 0 : 1 }))
    .sort((a, b) => a.rank - b.rank || a.path.length - b.path.length)
    .slice(0, MAX_OFFERED)
    .map(({ path }) => path);
}
