// What the extension exports to others. With protocol.generated.ts, it is all the types they need.
import type * as vscode from "vscode";
import type {
  Ask,
  HookChunks,
  Hooks,
  JsonObject,
  RegisterHook,
  RegisterTool,
  ToolCall,
  ToolReply,
} from "./protocol.generated";

export type HookEvent = keyof Hooks;
export type Payload<E extends HookEvent> = Hooks[E]["payload"];
export type Answer<E extends HookEvent> = E extends "llm/stream"
  ? { kind: "done" }
  : Hooks[E]["answer"];

/** `id` names the hook in the log, and lets it take over from itself after a reload. */
export type HookOptions = Omit<RegisterHook, "event">;

export interface CallContext {
  readonly sessionId: string;
  /** Cancelled when the turn is, on a timeout, and when the connection is lost. */
  readonly token: vscode.CancellationToken;
}

export interface HookContext<E extends HookEvent> extends CallContext {
  /** Set in a subagent. */
  readonly parentSessionId?: string;
  /** In a waterfall: runs the layers further in, and gives their answer. */
  readonly next: (changes?: Partial<Payload<E>>) => Promise<Answer<E>>;
  /** In `llm/stream`: speaks for the model. Then answer `{ kind: "done" }`. */
  readonly sendChunks: (chunks: HookChunks["chunks"]) => Promise<void>;
}

type Eventually<T> = T | PromiseLike<T>;

/** With no answer it leaves the decision to others; after `next`, that answer stands. */
export type HookHandler<E extends HookEvent> = (
  payload: Payload<E>,
  context: HookContext<E>,
) => Eventually<Answer<E> | undefined | void>;

/** Gives a reason to deny the call, an `ask`, or nothing. A guard cannot approve. */
export type Guard = (call: ToolCall, context: CallContext) => Eventually<string | Ask | undefined>;

export type ToolHandler = (
  args: JsonObject,
  context: CallContext,
) => Eventually<string | ToolReply>;

/** What is added lasts until it is disposed, and is registered again after each reconnect. */
export interface Turngate {
  readonly version: 1;
  hook<E extends HookEvent>(
    event: E,
    options: HookOptions,
    handler: HookHandler<E>,
  ): vscode.Disposable;
  guard(options: HookOptions, guard: Guard): vscode.Disposable;
  tool(spec: RegisterTool, handler: ToolHandler): vscode.Disposable;
}
