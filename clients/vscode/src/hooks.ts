// The hooks and tools of this window. They are kept here, and registered on every connection.
import * as vscode from "vscode";
import type { Answer, HookEvent, HookHandler, ToolHandler, Turngate } from "./api";
import type { Daemon } from "./daemon";
import type { HookNotice, JsonObject } from "./protocol.generated";
import { messageOf, showError } from "./text";

// For each event, the answer that decides nothing. Observers give none.
const NO_OPINION: Record<HookEvent, string | undefined> = {
  "agent/pre-step": "next",
  "agent/request": "next",
  "agent/request-error": "next",
  "llm/stream": "next",
  "tools/pre-execute": "next",
  "tools/execute": "next",
  "tools/post-execute": "next",
  "tools/guard": "pass",
  "agent/turn-stopping": "stop",
  "tools/result": undefined,
  "session/event": undefined,
  "agent/status": undefined,
};
const NEVER = new vscode.CancellationTokenSource().token;

interface Entry<Handler> {
  handler: Handler;
  register: () => Promise<unknown>;
  unregister: () => Promise<unknown>;
}

class Registry<Handler> {
  private readonly entries = new Map<string, Entry<Handler>>();

  constructor(
    private readonly daemon: Daemon,
    private readonly noun: string,
  ) {
    daemon.onRegister(() => this.entries.forEach((entry, name) => this.register(name, entry)));
  }

  add(name: string, entry: Entry<Handler>): vscode.Disposable {
    if (this.entries.has(name)) {
      throw new Error(`There is a ${this.noun} "${name}" already.`);
    }
    this.entries.set(name, entry);
    if (this.daemon.isConnected) {
      this.register(name, entry);
    }
    return new vscode.Disposable(() => {
      this.entries.delete(name);
      if (this.daemon.isConnected) {
        entry.unregister().catch(() => undefined); // it was refused, or went with the connection
      }
    });
  }

  handler(name: string): Handler {
    const entry = this.entries.get(name);
    if (!entry) {
      throw new Error(`The ${this.noun} "${name}" was removed.`);
    }
    return entry.handler;
  }

  private register(name: string, entry: Entry<Handler>): void {
    entry.register().catch((error: unknown) => {
      showError(`The ${this.noun} "${name}" is not in force: ${messageOf(error)}`);
    });
  }
}

export function createApi(daemon: Daemon): Turngate {
  const hooks = new Registry<HookHandler<HookEvent>>(daemon, "hook");
  const tools = new Registry<ToolHandler>(daemon, "tool");

  async function run(notice: HookNotice, key: string, token: vscode.CancellationToken) {
    let inner: Promise<JsonObject> | undefined;
    const answer = await hooks.handler(notice.id)(notice.payload as never, {
      sessionId: notice.sessionId,
      parentSessionId: notice.parentSessionId,
      token,
      next: (changes) => {
        inner = daemon.request("hook/next", { key, payload: changes });
        return inner as Promise<Answer<HookEvent>>;
      },
      sendChunks: (chunks) => daemon.sendChunks({ key, chunks }),
    });
    // After `next`, delegating again would run the inner layers twice.
    return (answer ?? inner ?? { kind: NO_OPINION[notice.event as HookEvent] }) as JsonObject;
  }

  daemon.serve("hook/invoke", (invocation, token) => run(invocation, invocation.key, token));
  daemon.on("hook/notify", (notice) =>
    run(notice, "", NEVER).catch((error: unknown) => {
      showError(`The hook "${notice.id}" failed: ${messageOf(error)}`);
    }),
  );
  daemon.serve("tool/invoke", async ({ call, sessionId }, token) => {
    const reply = await tools.handler(call.name)(call.arguments, { sessionId, token });
    return typeof reply === "string" ? { content: reply } : reply;
  });

  const api: Turngate = {
    version: 1,
    hook: (event, options, handler) =>
      hooks.add(options.id, {
        handler: handler as unknown as HookHandler<HookEvent>,
        register: () => daemon.request("hook/register", { ...options, event }),
        unregister: () => daemon.request("hook/unregister", { id: options.id }),
      }),
    guard: (options, guard) =>
      api.hook("tools/guard", options, async (call, context) => {
        const verdict = await guard(call, context);
        return typeof verdict === "string" ? { kind: "deny", reason: verdict } : verdict;
      }),
    tool: (spec, handler) =>
      tools.add(spec.name, {
        handler,
        register: () => daemon.request("tool/register", spec),
        unregister: () =>
          daemon.request("tool/unregister", { name: spec.name, sessionId: spec.sessionId }),
      }),
  };
  return api;
}
