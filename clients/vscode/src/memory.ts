// Texts for diff editors, which never touch the disk.
import * as vscode from "vscode";

const BOM = "\ufeff";

function refuse(): never {
  throw vscode.FileSystemError.NoPermissions();
}

export class MemoryFiles implements vscode.FileSystemProvider {
  private readonly files = new Map<string, { bytes: Uint8Array; mtime: number }>();
  private serial = 0;
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  readonly createDirectory = refuse;
  readonly delete = refuse;
  readonly rename = refuse;

  constructor(readonly scheme: string) {}

  register(options: { isReadonly: boolean }): vscode.Disposable {
    const all = { isCaseSensitive: true, ...options };
    return vscode.workspace.registerFileSystemProvider(this.scheme, this, all);
  }

  add(path: string, text: string): vscode.Uri {
    const query = `${String(Date.now())}-${String(this.serial++)}`; // tabs outlive a reload
    const uri = vscode.Uri.from({ scheme: this.scheme, path, query });
    // With the mark it is read as UTF-8, whatever `files.encoding` says.
    const bytes = Buffer.from(text.startsWith(BOM) ? text : BOM + text);
    this.files.set(uri.toString(), { bytes, mtime: Date.now() });
    return uri;
  }

  remove(uri: vscode.Uri): void {
    this.files.delete(uri.toString());
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    const { bytes, mtime } = this.find(uri);
    return { type: vscode.FileType.File, ctime: 0, mtime, size: bytes.length };
  }

  readFile(uri: vscode.Uri): Uint8Array {
    return this.find(uri).bytes;
  }

  writeFile(uri: vscode.Uri, bytes: Uint8Array): void {
    this.files.set(uri.toString(), { bytes, mtime: Date.now() });
  }

  readDirectory(): [] {
    return [];
  }

  watch(): vscode.Disposable {
    return vscode.Disposable.from();
  }

  private find(uri: vscode.Uri) {
    const file = this.files.get(uri.toString());
    if (!file) {
      throw vscode.FileSystemError.FileNotFound(uri);
    }
    return file;
  }
}

export const snapshots = new MemoryFiles("turngate-snapshot");
export const proposals = new MemoryFiles("turngate-proposal");
