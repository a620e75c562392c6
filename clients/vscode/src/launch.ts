// How `turngate attach` is run. Nothing here can be set by a repository.
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const SECRET = "environment";

export type Variables = Record<string, string | undefined>;

export interface Launch {
  program: string;
  args: string[];
  env: Variables;
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Always an absolute path: a relative one would be looked up in the repository. */
export function findProgram(): string {
  const setting = vscode.workspace.getConfiguration("turngate").get("path", "") || "turngate";
  const name = setting.replace(/^~(?=\/)/, homedir);
  if (name.includes("/") && !path.isAbsolute(name)) {
    throw new Error(`The setting turngate.path must be an absolute path, not "${name}".`);
  }
  // pipx and uv install to ~/.local/bin, which a desktop session's PATH often lacks.
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), `${homedir()}/.local/bin`];
  const found = folders
    .filter((folder) => path.isAbsolute(folder))
    .map((folder) => path.resolve(folder, name))
    .find(isProgram);
  if (!found) {
    throw new Error(`The program "${name}" was not found.`);
  }
  return found;
}

/** Providers' keys, and the address that one of them belongs to, by variable. */
export async function storedVariables(secrets: vscode.SecretStorage): Promise<Variables> {
  return JSON.parse((await secrets.get(SECRET)) ?? "{}") as Variables;
}

export async function storeVariables(secrets: vscode.SecretStorage, all: Variables): Promise<void> {
  await secrets.store(SECRET, JSON.stringify(all));
}

export async function prepareLaunch(secrets: vscode.SecretStorage): Promise<Launch> {
  if (!vscode.workspace.isTrusted) {
    throw new Error("Turngate does not run in Restricted Mode. Trust this folder to use it.");
  }
  const settings = vscode.workspace.getConfiguration("turngate");
  const model = settings.get<string>("model", "");
  return {
    program: findProgram(),
    args: ["attach", ...(model ? [`--model=${model}`] : []), ...settings.get<string[]>("args", [])],
    env: { ...process.env, ...(await storedVariables(secrets)) },
  };
}
