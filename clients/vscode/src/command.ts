// Runs a shell command on code that the model wrote.
import { spawn } from "node:child_process";
import type * as vscode from "vscode";

const TAIL_CHARACTERS = 16_000;
const DRAIN_MS = 1000; // a process that left the group may hold the pipes open
const MIN_KEY_LENGTH = 8; // a placeholder such as "none" is an ordinary word

export interface Command {
  line: string;
  cwd: string;
  /** Kept from the command. Their values, as in `secrets`, are masked in its output. */
  keyVariables: string[];
  secrets: Record<string, string | undefined>;
  timeoutSeconds: number;
}

/** Gives how it failed and the end of its output, or nothing if it passed. */
export async function failureOf(command: Command, token: vscode.CancellationToken) {
  const { line, cwd, keyVariables, secrets, timeoutSeconds } = command;
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !keyVariables.includes(name)),
  );
  const child = spawn(line, { cwd, env, shell: true, detached: true, stdio: "pipe" });
  child.stdin.end();
  let [tail, total, late] = ["", 0, false];
  const pipes = [child.stdout, child.stderr];
  for (const pipe of pipes) {
    pipe.setEncoding("utf8").on("data", (text: string) => {
      tail = (tail + text).slice(-TAIL_CHARACTERS);
      total += text.length;
    });
  }
  const kill = () => {
    try {
      return child.pid && process.kill(-child.pid, "SIGKILL");
    } catch {
      return false; // the group has ended
    }
  };
  const timer = setTimeout(() => {
    late = true;
    kill();
  }, timeoutSeconds * 1000);
  const withdrawal = token.onCancellationRequested(kill);
  child.on("exit", () => {
    kill();
    setTimeout(() => pipes.forEach((pipe) => pipe.destroy()), DRAIN_MS);
  });
  const status = await new Promise<number | string | null>((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => resolve(code ?? signal));
  }).finally(() => {
    clearTimeout(timer);
    withdrawal.dispose();
  });
  if (status === 0) {
    return undefined;
  }
  const dropped = total - tail.length;
  const note = dropped ? `[${dropped} earlier characters are left out]\n` : "";
  for (const name of keyVariables) {
    for (const key of [process.env[name]?.trim(), secrets[name]]) {
      tail = key && key.length >= MIN_KEY_LENGTH ? tail.replaceAll(key, `[${name}]`) : tail;
    }
  }
  const how = late ? `was stopped after ${timeoutSeconds} s` : `exited with status ${status}`;
  // Cutting can leave half a surrogate pair, which UTF-8 cannot carry.
  return `${how}:\n\n${note}${Buffer.from(tail).toString()}`;
}
