// What the extension and the chat's webview say to each other.
import type {
  ApprovalRequest,
  FileBlock,
  ImageBlock,
  QuestionRequest,
  SessionEvent,
  SessionInfo,
  SessionRow,
  TextBlock,
  UserMessage,
} from "../protocol.generated";

export type Block = UserMessage["content"][number];
export type InputBlock = TextBlock | ImageBlock | FileBlock;

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"] as const;

/** The only commands that the webview can run. */
export const COMMANDS = {
  cancel: "turngate.cancel",
  chooseModel: "turngate.chooseModel",
  choosePreset: "turngate.choosePreset",
  chooseProvider: "turngate.chooseProvider",
  compact: "turngate.compact",
  history: "turngate.history",
  newSession: "turngate.newSession",
  openFolder: "vscode.openFolder",
  setup: "turngate.setup",
} as const;

export interface Problem {
  title: string;
  message: string;
  actions: { label: string; action: FromView }[];
}

export interface State {
  session?: SessionInfo;
  problem?: Problem;
  recent: SessionRow[];
  compacting: boolean;
}

export type Card =
  { kind: "approval"; request: ApprovalRequest } | { kind: "question"; request: QuestionRequest };

export type ToView =
  | { type: "state"; state: State }
  | { type: "reset"; sessionId: string; cwd: string }
  | { type: "events"; sessionId: string; events: SessionEvent[]; live: boolean }
  | { type: "output"; sessionId: string; callId: string; text: string }
  | { type: "cards"; first?: Card; count: number; foreign: boolean; cwd: string }
  | { type: "files"; query: string; paths: string[] }
  | { type: "image"; hash: string; data: string }
  | { type: "insert"; input: InputBlock[] }
  | { type: "focus" }
  | { type: "failure"; message: string };

type Check<T> = (value: unknown) => value is T;

const isText = (value: unknown): value is string => typeof value === "string";
const isFlag = (value: unknown): value is boolean => typeof value === "boolean";
const isCount = (value: unknown): value is number =>
  Number.isSafeInteger(value) && Number(value) > 0;
const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null;
const oneOf =
  <T extends string>(...choices: T[]): Check<T> =>
  (value): value is T =>
    choices.includes(value as T);

function isBlock(block: unknown): boolean {
  if (!isRecord(block)) return false;
  if (block.type === "text") return isText(block.text);
  if (block.type === "image") return oneOf(...IMAGE_TYPES)(block.mediaType) && isText(block.data);
  const lines = [block.startLine, block.endLine].filter((line) => line !== undefined);
  return block.type === "file" && isText(block.path) && lines.every(isCount);
}

const isInput = (value: unknown): value is InputBlock[] =>
  Array.isArray(value) && value.length > 0 && value.every(isBlock);

/** Each message from the webview, with a check for each field. Its type follows from this. */
const SHAPES = {
  ready: {},
  retry: {},
  command: { name: oneOf(...(Object.keys(COMMANDS) as (keyof typeof COMMANDS)[])) },
  send: { input: isInput, queue: isFlag },
  unqueue: { turn: isCount },
  changes: { turn: isCount },
  rewind: { turn: isCount },
  undoRewind: {},
  fork: { turn: isCount },
  resume: { sessionId: isText },
  follow: { sessionId: isText },
  image: { sessionId: isText, hash: isText },
  allow: { key: isText, remember: oneOf("once", "session", "workspace") },
  deny: { key: isText, message: isText },
  diff: { key: isText },
  answer: { key: isText, answer: isText },
  dismiss: { key: isText },
  findFiles: { query: isText },
  file: { path: isText, line: isCount },
  link: { target: isText },
  copy: { text: isText },
};

type Fields<Shape> = { [Name in keyof Shape]: Shape[Name] extends Check<infer T> ? T : never };

export type FromView = {
  [Type in keyof typeof SHAPES]: { type: Type } & Fields<(typeof SHAPES)[Type]>;
}[keyof typeof SHAPES];

export function isFromView(message: unknown): message is FromView {
  if (!isRecord(message) || !isText(message.type) || !Object.hasOwn(SHAPES, message.type)) {
    return false;
  }
  const shape: Record<string, Check<unknown>> = SHAPES[message.type as keyof typeof SHAPES];
  return Object.entries(shape).every(([name, check]) => check(message[name]));
}
