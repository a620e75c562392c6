// Choosing a provider and a model. Keys go to SecretStorage, and from there only to the daemon.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { storedVariables, storeVariables, type Variables } from "./launch";
import { plain } from "./text";

interface Provider extends vscode.QuickPickItem {
  id?: string;
  variable?: string;
}

const PROVIDERS: Provider[] = [
  { id: "anthropic", label: "Anthropic", variable: "ANTHROPIC_API_KEY" },
  { id: "openai", label: "OpenAI", variable: "OPENAI_API_KEY" },
  { id: "deepseek", label: "DeepSeek", variable: "DEEPSEEK_API_KEY" },
  { id: "openrouter", label: "OpenRouter", variable: "OPENROUTER_API_KEY" },
  { id: "gemini", label: "Gemini", variable: "GEMINI_API_KEY" },
  { id: "ollama", label: "Ollama", description: "on this machine, no key" },
  { id: "compatible", label: "Another server", description: "with the Chat Completions API" },
];
const FORGET: Provider = { label: "Forget the stored keys" };

async function ask(options: vscode.InputBoxOptions): Promise<string> {
  const text = await vscode.window.showInputBox({ ignoreFocusOut: true, ...options });
  if (text === undefined) {
    throw new vscode.CancellationError();
  }
  return text.trim();
}

async function askVariables({ id, label, variable }: Provider, has: Variables): Promise<Variables> {
  const secret = { password: true, prompt: "It is kept in VS Code's secret storage." };
  if (id === "compatible") {
    const url = await ask({
      title: "The server's base URL",
      placeHolder: "http://127.0.0.1:8080/v1",
      value: has.TURNGATE_BASE_URL,
      validateInput: (text) => (/^\s*https?:\/\/\S/.test(text) ? "" : "Begin with http(s)://"),
    });
    // Also when it is empty: another server's key must not reach this one.
    const key = await ask({ ...secret, title: "Its key, if it needs one" });
    return { TURNGATE_BASE_URL: url, TURNGATE_API_KEY: key };
  }
  if (!variable) {
    return {};
  }
  const key = await ask({
    ...secret,
    title: `Your ${label} key`,
    placeHolder: has[variable] ? "Leave this empty to keep the present key" : undefined,
    validateInput: (text) => (text.trim() || has[variable] ? "" : "A key is needed."),
  });
  return key ? { [variable]: key } : {};
}

async function askModel(daemon: Daemon, provider: string): Promise<string> {
  const { models } = await daemon.request("model/list", {});
  const known = models.map(({ id }) => id).filter((id) => id.startsWith(`${provider}/`));
  const other = "Another model…";
  const options = { title: "Model", ignoreFocusOut: true };
  const picked = known.length
    ? await vscode.window.showQuickPick([...known, other], options)
    : other;
  if (picked === undefined) {
    throw new vscode.CancellationError();
  }
  const validateInput = (text: string) => (text.trim() ? "" : "A name is needed.");
  const typed = { title: "The model's name, as the server knows it", validateInput };
  return picked === other ? `${provider}/${await ask(typed)}` : picked;
}

export async function chooseProvider(daemon: Daemon, secrets: vscode.SecretStorage): Promise<void> {
  const stored = await storedVariables(secrets);
  const has = { ...process.env, ...stored };
  const items = PROVIDERS.map((each) =>
    each.variable && has[each.variable] ? { ...each, description: "key set" } : each,
  );
  const provider = await vscode.window.showQuickPick(
    Object.keys(stored).length ? [...items, FORGET] : items,
    { title: "Turngate: choose a provider", ignoreFocusOut: true },
  );
  if (!provider) {
    return;
  }
  let outcome = "Turngate has forgotten its stored keys.";
  if (provider.id) {
    const variables = await askVariables(provider, has);
    const model = await askModel(daemon, provider.id);
    await storeVariables(secrets, { ...stored, ...variables });
    await vscode.workspace.getConfiguration("turngate").update("model", model, true);
    outcome = `Turngate now uses ${plain(model)}.`;
  } else {
    await storeVariables(secrets, {});
  }
  await daemon.restart();
  void vscode.window.showInformationMessage(outcome);
}
