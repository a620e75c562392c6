// Made from protocol/schema.json by `make generate`. Do not edit.

export type JsonObject = Record<string, unknown>;

/** An event of the log. Plugins may add types of their own, so pass over unknown ones. */
export type SessionEvent = {
  [T in keyof Events]: { seq: number; time: number; type: T; data: Events[T] };
}[keyof Events];

export interface ClientRequests {
  "initialize": { params: InitializeParams; result: InitializeResult };
  "session/new": { params: NewSession; result: SessionInfo };
  "session/attach": { params: AttachSession; result: SessionInfo };
  "session/detach": { params: SessionRef; result: Empty };
  "session/events": { params: ReadEvents; result: EventPage };
  "session/image": { params: ReadImage; result: ImageData };
  "session/list": { params: ListSessions; result: SessionPage };
  "session/fork": { params: TurnRef; result: SessionInfo };
  "session/diff": { params: TurnRef; result: DiffResult };
  "session/rewind": { params: Rewind; result: RewindResult };
  "session/compact": { params: Compact; result: CompactResult };
  "session/update": { params: UpdateSession; result: SessionInfo };
  "session/inject": { params: Input; result: Empty };
  "session/delete": { params: SessionRef; result: Empty };
  "turn/start": { params: StartTurn; result: TurnNumber };
  "turn/run": { params: StartTurn; result: TurnResult };
  "turn/steer": { params: Steer; result: TurnNumber };
  "turn/cancel": { params: TurnRef; result: Empty };
  "hook/register": { params: RegisterHook; result: Empty };
  "hook/unregister": { params: HookRef; result: Empty };
  "hook/list": { params: MaybeSession; result: HookList };
  "hook/next": { params: HookNext; result: JsonObject };
  "tool/register": { params: RegisterTool; result: Empty };
  "tool/unregister": { params: ToolRef; result: Empty };
  "model/list": { params: MaybeSession; result: ModelList };
  "plugin/list": { params: MaybeSession; result: PluginList };
  "trust/status": { params: Workspace; result: TrustStatus };
  "trust/grant": { params: GrantTrust; result: Empty };
  "diagnostics/introduced": { params: CompareDiagnostics; result: IntroducedErrors };
}

export interface ClientNotifications {
  "hook/chunks": { params: HookChunks; result: void };
}

export interface DaemonRequests {
  "approval/request": { params: ApprovalRequest; result: Approval };
  "question/request": { params: QuestionRequest; result: QuestionReply };
  "hook/invoke": { params: HookInvocation; result: JsonObject };
  "tool/invoke": { params: ToolInvocation; result: ToolReply };
}

export interface DaemonNotifications {
  "session/event": { params: EventNotice; result: void };
  "session/changed": { params: SessionRow; result: void };
  "tool/output": { params: ToolOutput; result: void };
  "hook/notify": { params: HookNotice; result: void };
  "request/withdraw": { params: Withdrawal; result: void };
}

export interface Hooks {
  "agent/pre-step": { payload: PreStep; answer: Enter | Reject };
  "agent/request": { payload: Step; answer: RequestConfig };
  "llm/stream": { payload: ModelRequest; answer: TextDelta | ReasoningDelta | ToolCallDeltaInput | FinishInput };
  "agent/request-error": { payload: RequestError; answer: Retry | Fail };
  "tools/pre-execute": { payload: ToolCall; answer: Allow | Deny | Ask };
  "tools/guard": { payload: ToolCall; answer: Deny | Ask | Pass };
  "tools/execute": { payload: ToolCall; answer: ResultInput };
  "tools/post-execute": { payload: FinishedCall; answer: Accept | Withhold };
  "agent/turn-stopping": { payload: TurnStopping; answer: Continue | Fail | Stop };
  "tools/result": { payload: FinishedCall; answer: void };
  "session/event": { payload: SessionEvent; answer: void };
  "agent/status": { payload: StatusChange; answer: void };
}

export interface Events {
  "turn/queued": TurnQueued;
  "turn/start": TurnStart;
  "turn/end": TurnEnd;
  "step/start": StepStart;
  "step/end": StepEnd;
  "user/message": UserMessage;
  "user/unheard": UserUnheard;
  "request/header": RequestHeader;
  "assistant/chunk": AssistantChunk;
  "request/retry": RequestRetry;
  "assistant/message": AssistantMessage;
  "tool/call": ToolCalled;
  "tool/result": ToolFinished;
  "approval/asked": ApprovalAsked;
  "approval/decided": ApprovalDecided;
  "hook/decided": HookDecided;
  "session/title": Title;
  "session/notice": Notice;
  "session/todos": Todos;
  "subagent/start": SubagentStart;
  "session/compacted": Compacted;
  "session/rewound": Rewound;
}

/** `value` replaces the result's content; `context` is one more message for the model. */
export interface Accept {
  value?: string | (TextBlock | ImageBlock | FileBlock)[];
  context?: string | (TextBlock | ImageBlock | FileBlock)[];
  kind: "accept";
}

export interface Allow {
  kind: "allow";
}

export interface Approval {
  decision: "allow" | "deny";
  remember?: "session" | "workspace";
  arguments?: JsonObject;
  newText?: string;
  message?: string;
}

/** A call waits for an approval. */
export interface ApprovalAsked {
  turn?: number;
  step?: number;
  callId: string;
  title: string;
  reason: string;
  rule?: string;
}

/** `by` is a client's or plugin's name. `unattended` is a denial for want of an approver. */
export interface ApprovalDecided {
  turn?: number;
  step?: number;
  callId: string;
  outcome: "allow" | "deny" | "unattended" | "cancelled";
  by?: string;
  remember?: "session" | "workspace";
}

export interface ApprovalRequest {
  sessionId: string;
  key: string;
  call: ToolCall;
  title: string;
  reason: string;
  diff?: FileDiff;
  rule?: string;
}

export interface Ask {
  reason?: string;
  kind: "ask";
}

/** A piece of the reply: a `text-delta`, `reasoning-delta` or `tool-call-delta`. */
export interface AssistantChunk {
  turn?: number;
  step?: number;
  chunk: TextDelta | ReasoningDelta | ToolCallDelta | Finish;
}

/** The whole reply. `source` is `PROVIDER/MODEL`. */
export interface AssistantMessage {
  turn?: number;
  step?: number;
  content: (TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock)[];
  source: string;
  usage?: Usage;
  contextWindow?: number;
  replay?: JsonObject;
}

export interface AttachSession {
  sessionId: string;
  afterSeq?: number;
}

/** What a client puts in `capabilities.experimental.turngate`. */
export interface ClientCapability {
  approvals?: boolean;
  questions?: boolean;
  coverWorkspace?: boolean;
}

export interface ClientInfo {
  name?: string;
}

/** `instructions` say what the summary should keep. */
export interface Compact {
  sessionId: string;
  instructions?: string;
}

/** `compacted` is false if nothing was said since the last summary. */
export interface CompactResult {
  compacted: boolean;
}

/** The model now sees `summary` in place of the messages before `keepFromSeq`. */
export interface Compacted {
  turn?: number;
  step?: number;
  summary: string;
  keepFromSeq: number;
}

/** A path is in `before`, if only with an empty list, when its errors were known then. */
export interface CompareDiagnostics {
  sessionId: string;
  before: Record<string, Diagnostic[]>;
  after: Record<string, Diagnostic[]>;
}

export interface Continue {
  message: string;
  kind: "continue";
}

/** A remote handler's one-trip `next`. */
export interface Delegate {
  payload?: JsonObject;
  kind: "next";
}

/** `unattended` marks a denial for want of an approver; `rule` would allow that call. */
export interface DeniedCall {
  callId: string;
  name: string;
  arguments: JsonObject;
  reason: string;
  unattended: boolean;
  rule?: string;
}

export interface Deny {
  reason: string;
  kind: "deny";
}

/** An error in an editor. `line` counts from 1. */
export interface Diagnostic {
  line: number;
  message: string;
  source?: string;
  code?: string | number;
}

export interface DiffResult {
  files: FileDiff[];
  leftOut: LeftOut[];
}

/** A client that stands in for the model has sent its last chunk. */
export interface Done {
  kind: "done";
}

export type Empty = Record<string, never>;

export interface Enter {
  messages: MessageInput[];
  kind: "enter";
}

/** `time` is in milliseconds since 1970. */
export interface Event {
  seq: number;
  time: number;
  type: string;
  data: JsonObject;
}

export interface EventNotice {
  sessionId: string;
  event: SessionEvent;
}

export interface EventPage {
  events: SessionEvent[];
  more: boolean;
}

export interface Fail {
  reason?: string;
  kind: "fail";
}

/** Why a model request failed. Only a `transient` one is worth repeating as it is. */
export interface Failure {
  kind: "transient" | "overflow" | "fatal";
  message: string;
  status?: number;
  retryAfterMs?: number;
}

/** A reference to a file, or to a range of its lines (from 1, inclusive). */
export interface FileBlock {
  type: "file";
  path: string;
  startLine?: number;
  endLine?: number;
}

/** A file's text before and after. The side on which it does not exist is empty. */
export interface FileDiff {
  path: string;
  oldText: string;
  newText: string;
  status: "added" | "modified" | "deleted";
}

/** The last chunk. No call runs after `max-tokens`. */
export interface FinishInput {
  type: "finish";
  reason?: "stop" | "max-tokens";
  usage?: UsageInput;
  replay?: JsonObject;
}

/** The last chunk. No call runs after `max-tokens`. */
export interface Finish {
  type: "finish";
  reason: "stop" | "max-tokens";
  usage?: Usage;
  replay?: JsonObject;
}

export interface FinishedCall {
  callId: string;
  name: string;
  arguments: JsonObject;
  result: Result;
}

export interface GrantTrust {
  cwd: string;
  digest: string;
}

export interface HookChunks {
  key: string;
  chunks: (TextDelta | ReasoningDelta | ToolCallDeltaInput | FinishInput)[];
}

/** `outcome` is the answer's kind, `rewrote`, `failed` or `timeout`. */
export interface HookDecided {
  turn?: number;
  step?: number;
  hook: string;
  event: string;
  callId?: string;
  outcome: string;
  message?: string;
  ms: number;
}

export interface HookInvocation {
  sessionId: string;
  id: string;
  event: string;
  parentSessionId?: string;
  payload: JsonObject;
  key: string;
}

export interface HookList {
  hooks: HookRow[];
}

export interface HookNext {
  key: string;
  payload?: JsonObject;
}

export interface HookNotice {
  sessionId: string;
  id: string;
  event: string;
  parentSessionId?: string;
  payload: JsonObject;
}

export interface HookRef {
  id: string;
}

/** `owner` is a plugin row's id or a client's name. */
export interface HookRow {
  id: string;
  event: string;
  owner: string;
  remote: boolean;
  tools?: string[];
  onFailure: "block" | "skip";
}

/** Sent with base64 `data`. Events carry only its `hash`, for `session/image`. */
export interface ImageBlock {
  type: "image";
  mediaType: "image/png" | "image/jpeg" | "image/gif" | "image/webp";
  data?: string;
  hash?: string;
}

export interface ImageData {
  data: string;
}

/** The part of LSP's params that Turngate reads. */
export interface InitializeParams {
  capabilities: JsonObject;
  clientInfo?: ClientInfo;
  rootUri?: string;
  workspaceFolders?: WorkspaceFolder[];
}

export interface InitializeResult {
  capabilities: JsonObject;
  serverInfo: JsonObject;
}

export interface Input {
  sessionId: string;
  input: string | (TextBlock | ImageBlock | FileBlock)[];
}

export interface IntroducedError {
  path: string;
  line: number;
  message: string;
  source?: string;
}

/** `message` is for a `continue` answer. Without one, the turn should be left to end. */
export interface IntroducedErrors {
  introduced: IntroducedError[];
  message?: string;
}

/** A file or folder that a diff or a rewind does not cover. */
export interface LeftOut {
  path: string;
  reason: "ignored" | "too-large" | "binary" | "unreadable" | "unsaved" | "outside-workspace" | "changed-by-others" | "not-recorded";
}

export interface ListSessions {
  cwd?: string;
  query?: string;
  cursor?: string;
  limit?: number;
}

export interface MaybeSession {
  sessionId?: string;
}

/** One entry of the history that a model sees. `source` is `user`, the hook or plugin that added
 * it, or `PROVIDER/MODEL`. `replay` is that model's opaque data, such as signatures; `stale`
 * says that what came before it has changed since (a compaction, or other tools). */
export interface MessageInput {
  role?: "user" | "assistant" | "tool";
  content: string | (TextBlock | ImageBlock | FileBlock)[];
  source?: string;
  callId?: string;
  isError?: boolean;
  replay?: JsonObject;
  stale?: boolean;
}

/** One entry of the history that a model sees. `source` is `user`, the hook or plugin that added
 * it, or `PROVIDER/MODEL`. `replay` is that model's opaque data, such as signatures; `stale`
 * says that what came before it has changed since (a compaction, or other tools). */
export interface Message {
  role: "user" | "assistant" | "tool";
  content: (TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock)[];
  source: string;
  callId?: string;
  isError?: boolean;
  replay?: JsonObject;
  stale?: boolean;
}

/** `keyVariables` names the variables to keep from any command that a client runs. */
export interface ModelList {
  models: ModelRow[];
  keyVariables: string[];
}

export interface ModelRequest {
  provider: string;
  model: string;
  maxTokens?: number;
  temperature?: number;
  effort?: string;
  purpose: "turn" | "title" | "compaction";
  system: string;
  messages: Message[];
  tools: ToolSpec[];
}

/** `id` is `PROVIDER/MODEL`; `available` says that its key or server is set. */
export interface ModelRow {
  id: string;
  contextWindow: number;
  available: boolean;
}

/** `patch` is one more layer of configuration: a list of changes, or the path of a file. */
export interface NewSession {
  cwd: string;
  model?: string;
  permissions?: "read-only" | "ask" | "workspace-write" | "full-access";
  patch?: JsonObject[] | string;
  unattended?: "deny" | "wait";
}

/** Something that the user should know. The model does not see it. */
export interface Notice {
  turn?: number;
  step?: number;
  message: string;
}

export interface Pass {
  kind: "pass";
}

export interface PluginList {
  plugins: PluginRow[];
}

export interface PluginRow {
  id: string;
  name: string;
  state: "active" | "pending" | "failed" | "disabled";
  layer: string;
  message?: string;
}

export interface PreStep {
  turn: number;
  step: number;
  messages: Message[];
}

/** Any text, not only an option. With no `answer`, the user dismissed the question. */
export interface QuestionReply {
  answer?: string;
}

export interface QuestionRequest {
  sessionId: string;
  key: string;
  question: string;
  options: string[];
}

/** With `beforeSeq` and no `afterSeq`, the page is the last one before it. */
export interface ReadEvents {
  sessionId: string;
  afterSeq?: number;
  beforeSeq?: number;
  limit?: number;
}

export interface ReadImage {
  sessionId: string;
  hash: string;
}

export interface Reason {
  kind: "completed" | "aborted" | "blocked" | "limit" | "max-tokens" | "error" | "interrupted";
  message?: string;
}

export interface ReasoningBlock {
  type: "reasoning";
  text: string;
}

export interface ReasoningDelta {
  type: "reasoning-delta";
  text: string;
}

export interface RegisterHook {
  sessionId?: string;
  id: string;
  event: string;
  tools?: string[];
  prepend?: boolean;
  timeoutMs?: number;
  onFailure?: "block" | "skip";
  subagents?: boolean;
}

export interface RegisterTool {
  sessionId?: string;
  name: string;
  description?: string;
  inputSchema: JsonObject;
  timeoutMs?: number;
  readsArgument?: string;
}

export interface Reject {
  reason: string;
  kind: "reject";
}

export interface RequestConfig {
  provider: string;
  model: string;
  maxTokens?: number;
  temperature?: number;
  effort?: string;
  kind: "config";
}

export interface RequestError {
  failure: Failure;
  attempt: number;
}

/** The system prompt and tools from here on. `sections` has a digest of each prompt section. */
export interface RequestHeader {
  turn?: number;
  step?: number;
  system: string;
  sections: Record<string, string>;
  tools: ToolSpec[];
}

/** The request failed and will be made again: drop the chunks of this step so far. */
export interface RequestRetry {
  turn?: number;
  step?: number;
  attempt: number;
  delayMs: number;
  message: string;
}

export interface ResultInput {
  content: string | (TextBlock | ImageBlock | FileBlock)[];
  isError?: boolean;
  kind: "result";
}

export interface Result {
  content: (TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock)[];
  isError: boolean;
  kind: "result";
}

export interface Retry {
  delayMs?: number;
  kind: "retry";
}

/** Either `turn`, to take back that turn and later ones, or `undo`, to take back a rewind. */
export interface Rewind {
  sessionId: string;
  turn?: number;
  undo?: boolean;
  dryRun?: boolean;
}

/** `conflicts` were left alone: they changed since, or could not be written. */
export interface RewindResult {
  restored: string[];
  conflicts: string[];
  leftOut: LeftOut[];
}

/** The history is again what it was after the event `toSeq`. */
export interface Rewound {
  turn?: number;
  step?: number;
  toSeq: number;
  undo: boolean;
  checkpoint?: string;
}

/** `model` is absent while none is set; `notices` are for the user. */
export interface SessionInfo {
  sessionId: string;
  title: string;
  cwd: string;
  status: "idle" | "running" | "waiting";
  createdAt: number;
  updatedAt: number;
  parentSessionId?: string;
  lastSeq: number;
  model?: string;
  permissions?: "read-only" | "ask" | "workspace-write" | "full-access";
  notices: string[];
}

export interface SessionPage {
  sessions: SessionRow[];
  cursor?: string;
}

export interface SessionRef {
  sessionId: string;
}

/** Times are in milliseconds since 1970. */
export interface SessionRow {
  sessionId: string;
  title: string;
  cwd: string;
  status: "idle" | "running" | "waiting";
  createdAt: number;
  updatedAt: number;
  parentSessionId?: string;
}

/** `tag` comes back in the turn's first event, which tells a `turn/run` its turn's number. */
export interface StartTurn {
  sessionId: string;
  input: string | (TextBlock | ImageBlock | FileBlock)[];
  outputSchema?: JsonObject;
  tag?: string;
}

export interface StatusChange {
  status: "idle" | "running" | "waiting";
}

export interface Steer {
  sessionId: string;
  input: string | (TextBlock | ImageBlock | FileBlock)[];
  turn?: number;
}

export interface Step {
  turn: number;
  step: number;
}

/** Every call of the step has its result. */
export interface StepEnd {
  turn?: number;
  step?: number;
}

/** A step begins: one model reply and its calls. */
export interface StepStart {
  turn?: number;
  step?: number;
}

export interface Stop {
  kind: "stop";
}

/** The call runs a subagent, whose events are in the session `sessionId`: attach to follow. */
export interface SubagentStart {
  turn?: number;
  step?: number;
  callId: string;
  sessionId: string;
  description: string;
}

export interface TextBlock {
  type: "text";
  text: string;
}

export interface TextDelta {
  type: "text-delta";
  text: string;
}

/** The session has a new title. */
export interface Title {
  turn?: number;
  step?: number;
  title: string;
}

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

/** The model's whole to-do list, in place of the last. */
export interface Todos {
  turn?: number;
  step?: number;
  todos: Todo[];
}

export interface ToolCall {
  callId: string;
  name: string;
  arguments: JsonObject;
}

/** `malformed` holds the model's text when that was not a JSON object. */
export interface ToolCallBlock {
  type: "tool-call";
  callId: string;
  name: string;
  arguments: JsonObject;
  malformed?: string;
}

/** A piece of the call numbered `index`; the pieces of `arguments` join to JSON. */
export interface ToolCallDeltaInput {
  type: "tool-call-delta";
  index?: number;
  callId?: string;
  name?: string;
  arguments?: string;
}

/** A piece of the call numbered `index`; the pieces of `arguments` join to JSON. */
export interface ToolCallDelta {
  type: "tool-call-delta";
  index: number;
  callId?: string;
  name?: string;
  arguments: string;
}

/** A call enters the pipeline. `title` is one printable line; `path` is the file it names. */
export interface ToolCalled {
  turn?: number;
  step?: number;
  callId: string;
  name: string;
  arguments: JsonObject;
  title?: string;
  path?: string;
}

/** A call's one result. `arguments` are those that ran, if they differ from the model's. */
export interface ToolFinished {
  turn?: number;
  step?: number;
  callId: string;
  isError: boolean;
  content: (TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock)[];
  arguments?: JsonObject;
  changedFile?: string;
}

export interface ToolInvocation {
  sessionId: string;
  key: string;
  call: ToolCall;
}

export interface ToolOutput {
  sessionId: string;
  callId: string;
  text: string;
}

export interface ToolRef {
  sessionId?: string;
  name: string;
}

export interface ToolReply {
  content: string | (TextBlock | ImageBlock | FileBlock)[];
  isError?: boolean;
}

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

/** `files` maps paths to their text. A workspace with no configuration is trusted. */
export interface TrustStatus {
  trusted: boolean;
  digest: string;
  files: Record<string, string>;
}

/** The turn's one end. */
export interface TurnEnd {
  turn?: number;
  step?: number;
  reason: Reason;
  usage: Usage;
}

export interface TurnNumber {
  turn: number;
}

/** The turn waits behind another. If cancelled there, it gets a `turn/end` but no start. */
export interface TurnQueued {
  turn?: number;
  step?: number;
  content: (TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock)[];
  tag?: string;
}

export interface TurnRef {
  sessionId: string;
  turn?: number;
}

export interface TurnResult {
  turn: number;
  reason: Reason;
  text: string;
  usage: Usage;
  denied: DeniedCall[];
  output?: unknown;
}

/** The turn begins. */
export interface TurnStart {
  turn?: number;
  step?: number;
  tag?: string;
}

/** `unsavedFiles` are the changed files whose new text is only in an editor's buffer. */
export interface TurnStopping {
  turn: number;
  text: string;
  changedFiles: string[];
  unsavedFiles: string[];
  continuations: number;
}

/** `overlay` is a list of changes after the session's `patch`. It is never stored. */
export interface UpdateSession {
  sessionId: string;
  overlay?: JsonObject[];
  title?: string;
  model?: string;
  permissions?: "read-only" | "ask" | "workspace-write" | "full-access";
  unattended?: "deny" | "wait";
}

/** Token counts. `inputTokens` includes the cached ones, `outputTokens` the reasoning. */
export interface UsageInput {
  inputTokens?: number;
  outputTokens?: number;
  cachedTokens?: number;
}

/** Token counts. `inputTokens` includes the cached ones, `outputTokens` the reasoning. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
}

/** Input for the model. `source` is `user`, or the hook or plugin that added it. */
export interface UserMessage {
  turn?: number;
  step?: number;
  content: (TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock)[];
  source: string;
}

/** A steer whose turn was cut short before its step. It opens the next turn. */
export interface UserUnheard {
  turn?: number;
  step?: number;
  content: (TextBlock | ImageBlock | FileBlock | ReasoningBlock | ToolCallBlock)[];
}

export interface Withdrawal {
  key: string;
  outcome?: string;
}

/** The model gets `feedback`, as an error, in place of the result. */
export interface Withhold {
  feedback: string;
  kind: "block";
}

export interface Workspace {
  cwd: string;
}

export interface WorkspaceFolder {
  uri: string;
}
