# For scripts, where nobody answers questions: the default of `turngate run`.
- {id: system-prompt, config: {interactive: false}}
- {id: tool-ask-user, disabled: true}
