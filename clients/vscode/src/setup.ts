// The first run: Workspace Trust, the program, and a model.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { findProgram } from "./launch";
import { chooseProvider } from "./providers";
import { messageOf, plain, showError } from "./text";

const GREETED = "greeted";
const INSTALL = 'To install Turngate, run "pipx install ." in a clone of its repository.';

async function hasProgram(): Promise<boolean> {
  for (;;) {
    try {
      findProgram();
      return true;
    } catch (error) {
      const text = `${plain(messageOf(error))} ${INSTALL}`;
      const choice = await vscode.window.showWarningMessage(text, "Try Again", "Set Its Path");
      if (choice === "Set Its Path") {
        await vscode.commands.executeCommand("workbench.action.openSettings", "turngate.path");
      }
      if (choice !== "Try Again") {
        return false;
      }
    }
  }
}

async function hasModel(daemon: Daemon): Promise<boolean> {
  const settings = vscode.workspace.getConfiguration("turngate");
  const named = settings.get<string[]>("args", []).some((arg) => arg.startsWith("--model"));
  const { models } = await daemon.request("model/list", {});
  return named || Boolean(settings.get("model")) || models.some((model) => model.available);
}

export function registerSetup(context: vscode.ExtensionContext, daemon: Daemon): vscode.Disposable {
  const choose = () => chooseProvider(daemon, context.secrets);

  async function setup(): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      await vscode.commands.executeCommand("workbench.trust.manage");
    } else if (await hasProgram()) {
      if (await hasModel(daemon)) {
        void vscode.window.showInformationMessage("Turngate is ready.");
      } else {
        await choose();
      }
    }
  }

  /** Once. Later, the chat says what is missing. */
  async function greet(): Promise<void> {
    if (!vscode.workspace.isTrusted || context.globalState.get(GREETED)) {
      return;
    }
    await context.globalState.update(GREETED, true);
    if ((await hasProgram()) && !(await hasModel(daemon))) {
      const text = "Turngate needs a model to work with.";
      if (await vscode.window.showInformationMessage(text, "Choose a Provider")) {
        await choose();
      }
    }
  }

  const reporting = (action: () => Promise<void>) => () =>
    action().catch((error: unknown) => {
      if (!(error instanceof vscode.CancellationError)) {
        showError(error);
      }
    });
  void reporting(greet)();
  return vscode.Disposable.from(
    vscode.workspace.onDidGrantWorkspaceTrust(reporting(greet)),
    vscode.commands.registerCommand("turngate.setup", reporting(setup)),
    vscode.commands.registerCommand("turngate.chooseProvider", reporting(choose)),
  );
}
