# For a person at an editor: the default of `serve`, `attach` and `acp`.
