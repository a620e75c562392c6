// What can keep the chat from working, each with the buttons that mend it.
import type { COMMANDS, Problem } from "./messages";

const run = (label: string, name: keyof typeof COMMANDS) =>
  ({ label, action: { type: "command", name } }) as const;
const RETRY = { label: "Try again", action: { type: "retry" } } as const;

export const NO_FOLDER: Problem = {
  title: "Open a folder",
  message: "Turngate works on the files of a folder.",
  actions: [run("Open folder", "openFolder")],
};

export const NO_MODEL: Problem = {
  title: "Welcome to Turngate",
  message: "Choose a model provider to begin. VS Code keeps its key in secret storage.",
  actions: [run("Choose a provider", "chooseProvider")],
};

export const noDaemon = (message: string): Problem => ({
  title: "Turngate is not running",
  message,
  actions: [run("Set up", "setup"), RETRY],
});

export const noSession = (message: string): Problem => ({
  title: "The session did not open",
  message,
  actions: [RETRY, run("New session", "newSession")],
});
