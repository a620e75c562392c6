// The approvals and questions that wait for the user.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { Proposal } from "./proposal";
import type {
  Approval,
  ApprovalRequest,
  QuestionReply,
  QuestionRequest,
} from "./protocol.generated";
import { plain, showError } from "./text";

export type Pending =
  { kind: "approval"; request: ApprovalRequest } | { kind: "question"; request: QuestionRequest };

type Answer = Approval | QuestionReply;

interface Entry {
  pending: Pending;
  settle: (answer: Answer) => void;
  proposal?: Proposal;
}

export class Approvals {
  private readonly entries = new Map<string, Entry>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  /** Whether the chat is in sight. If not, a notification tells of each new request. */
  isShown: () => boolean = () => false;

  constructor(daemon: Daemon) {
    daemon.serve(
      "approval/request",
      (request, token) => this.wait({ kind: "approval", request }, token) as Promise<Approval>,
    );
    daemon.serve(
      "question/request",
      (request, token) => this.wait({ kind: "question", request }, token) as Promise<QuestionReply>,
    );
  }

  /** Oldest first. */
  get pending(): Pending[] {
    return [...this.entries.values()].map((entry) => entry.pending);
  }

  /** An allow takes the user's edits from the diff editor. A late answer is dropped. */
  answer(key: string, answer: Answer): void {
    const entry = this.entries.get(key);
    const allows = "decision" in answer && answer.decision === "allow";
    const newText = allows ? entry?.proposal?.amended() : undefined;
    entry?.settle(newText === undefined ? answer : { newText, ...answer });
  }

  async showDiff(key: string): Promise<void> {
    const entry = this.entries.get(key);
    if (entry?.pending.kind === "approval" && entry.pending.request.diff) {
      entry.proposal ??= new Proposal(entry.pending.request.diff);
      await entry.proposal.show();
    }
  }

  /** The approval whose proposed text has this address. */
  requestAt(uri: vscode.Uri | undefined): ApprovalRequest | undefined {
    for (const { pending, proposal } of this.entries.values()) {
      if (pending.kind === "approval" && proposal && proposal.uri.toString() === uri?.toString()) {
        return pending.request;
      }
    }
    return undefined;
  }

  private async wait(pending: Pending, token: vscode.CancellationToken): Promise<Answer> {
    const { key } = pending.request;
    const entry: Entry = { pending, settle: () => undefined };
    const answered = new Promise<Answer>((resolve, reject) => {
      entry.settle = resolve;
      token.onCancellationRequested(() => reject(new vscode.CancellationError()));
    });
    this.entries.set(key, entry);
    this.changed.fire();
    if (!this.isShown()) {
      notify(pending, answered);
    }
    try {
      return await answered;
    } finally {
      if (this.entries.get(key) === entry) {
        this.entries.delete(key);
      }
      this.changed.fire();
      entry.proposal?.close().catch(showError);
    }
  }
}

/** As progress, since no other notification can be closed when its request is withdrawn. */
function notify({ kind, request }: Pending, answered: Promise<unknown>): void {
  const argument = encodeURIComponent(JSON.stringify([request.key]));
  const [verb, text] =
    kind === "approval" ? ["Review", request.title] : ["Answer", request.question];
  const link = `[${verb}](command:turngate.review?${argument})`;
  const title = `Turngate is waiting. ${link}: ${plain(text)}`;
  const options = { location: vscode.ProgressLocation.Notification, title };
  void vscode.window.withProgress(options, () => answered.catch(() => undefined));
}
