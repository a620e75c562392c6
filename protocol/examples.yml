# One example of every message, for docs/protocol.md. A test validates them against the types.
methods:
  initialize:
    params: {capabilities: {experimental: {turngate: {approvals: true}}}, clientInfo: {name: mine}}
    result: {capabilities: {experimental: {turngate: {protocolVersion: 1}}}, serverInfo: {name: turngate}}
  session/new:
    params: {cwd: /app, permissions: ask}
    result: &info
      <<: &row {sessionId: s1, title: "", cwd: /app, status: idle, createdAt: 1790000000000, updatedAt: 1790000000000}
      lastSeq: -1
      permissions: ask
      notices: []
  session/attach: {params: {sessionId: s1, afterSeq: -1}, result: *info}
  session/detach: {params: &session {sessionId: s1}, result: {}}
  session/events:
    params: {sessionId: s1, afterSeq: -1, limit: 1}
    result: {events: [&event {seq: 0, time: 1790000000000, type: turn/start, data: {turn: 1}}], more: true}
  session/image: {params: {sessionId: s1, hash: 9f86d081}, result: {data: iVBORw0KGgo=}}
  session/list: {params: {cwd: /app, limit: 1}, result: {sessions: [*row], cursor: "1790000000000:1"}}
  session/fork: {params: &turn {sessionId: s1, turn: 1}, result: {<<: *info, sessionId: s2, lastSeq: 8}}
  session/diff:
    params: *turn
    result:
      files: [&diff {path: /app/a.py, oldText: "x = 1\n", newText: "x = 2\n", status: modified}]
      leftOut: [{path: /app/logo.png, reason: binary}]
  session/rewind: {params: *turn, result: {restored: [/app/a.py], conflicts: [], leftOut: []}}
  session/compact: {params: {sessionId: s1, instructions: Keep the plan.}, result: {compacted: true}}
  session/update: {params: {sessionId: s1, title: Fix a.py}, result: {<<: *info, title: Fix a.py}}
  session/inject: {params: {sessionId: s1, input: The build is red.}, result: {}}
  session/delete: {params: *session, result: {}}
  turn/start:
    params: {sessionId: s1, input: [{type: text, text: Explain this.}, {type: file, path: /app/a.py, startLine: 1, endLine: 9}]}
    result: {turn: 1}
  turn/run:
    params: {sessionId: s1, input: Fix the test.}
    result: {turn: 1, reason: {kind: completed}, text: Fixed., usage: &usage {inputTokens: 900, outputTokens: 40, cachedTokens: 0}, denied: []}
  turn/steer: {params: {sessionId: s1, input: Use pytest.}, result: {turn: 1}}
  turn/cancel: {params: *turn, result: {}}
  hook/register: {params: {id: gate, event: tools/pre-execute, tools: [bash]}, result: {}}
  hook/unregister: {params: {id: gate}, result: {}}
  hook/list:
    params: *session
    result: {hooks: [{id: gate, event: tools/pre-execute, owner: mine, remote: true, tools: [bash], onFailure: block}]}
  hook/next: {params: {key: k1}, result: {kind: allow}}
  hook/chunks: {params: {key: k1, chunks: [&chunk {type: text-delta, text: Fixed.}, {type: finish}]}}
  tool/register: {params: &tool {name: clock, description: The time., inputSchema: {type: object}}, result: {}}
  tool/unregister: {params: {name: clock}, result: {}}
  model/list:
    params: {}
    result: {models: [{id: ollama/qwen3, contextWindow: 128000, available: true}], keyVariables: [OPENAI_API_KEY]}
  plugin/list:
    params: {}
    result: {plugins: [{id: retry, name: turngate_plugins.providers.retry, state: active, layer: profile}]}
  trust/status:
    params: {cwd: /app}
    result: {trusted: false, digest: 5e8848, files: {/app/.turngate/config.yml: "- {id: mcp, disabled: true}\n"}}
  trust/grant: {params: {cwd: /app, digest: 5e8848}, result: {}}
  diagnostics/introduced:
    params: {sessionId: s1, before: {/app/a.py: []}, after: {/app/a.py: [{line: 3, message: y is undefined}]}}
    result: {introduced: [{path: /app/a.py, line: 3, message: y is undefined}], message: "a.py:3: y is undefined"}
  session/event: {params: {sessionId: s1, event: *event}}
  session/changed: {params: *row}
  tool/output: {params: {sessionId: s1, callId: c1, text: "1 passed\n"}}
  hook/notify: {params: {sessionId: s1, id: watch, event: agent/status, payload: {status: running}}}
  request/withdraw: {params: {key: k2, outcome: cancelled}}
  approval/request:
    params:
      key: k2
      sessionId: s1
      call: {callId: c2, name: write, arguments: {path: a.py, content: "x = 2\n"}}
      title: write a.py
      reason: It changes a file.
      diff: *diff
    result: {decision: allow}
  question/request:
    params: {key: k3, sessionId: s1, question: "Which runner?", options: [pytest, unittest]}
    result: {answer: pytest}
  hook/invoke:
    params: {key: k1, sessionId: s1, id: gate, event: tools/pre-execute, payload: &call {callId: c1, name: bash, arguments: {command: pytest}}}
    result: {kind: next}
  tool/invoke:
    params: {key: k4, sessionId: s1, call: {callId: c3, name: clock, arguments: {}}}
    result: {content: "12:00"}

events:
  turn/queued: {turn: 2, content: &input [{type: text, text: Fix the test.}]}
  turn/start: {turn: 1}
  turn/end: {turn: 1, reason: {kind: completed}, usage: *usage}
  step/start: &step {turn: 1, step: 1}
  step/end: *step
  user/message: {<<: *step, content: *input, source: user}
  user/unheard: {<<: *step, content: *input}
  request/header: {<<: *step, system: You are a coding agent., sections: {role: 3a7bd3}, tools: [*tool]}
  assistant/chunk: {<<: *step, chunk: *chunk}
  request/retry: {<<: *step, attempt: 1, delayMs: 500, message: The server is overloaded.}
  assistant/message: {<<: *step, content: [{type: text, text: Fixed.}], source: ollama/qwen3, usage: *usage, contextWindow: 128000}
  tool/call: {<<: [*call, *step], title: bash pytest}
  tool/result: {<<: *step, callId: c1, isError: false, content: &output [{type: text, text: 1 passed}]}
  approval/asked: {<<: *step, callId: c1, title: bash pytest, reason: It runs a command., rule: bash(pytest)}
  approval/decided: {<<: *step, callId: c1, outcome: allow, by: mine, remember: session}
  hook/decided: {<<: *step, hook: gate, event: tools/pre-execute, callId: c1, outcome: deny, message: Not now., ms: 1.5}
  session/title: {title: Fix a.py}
  session/notice: {message: The MCP server 'docs' did not start.}
  session/todos: {<<: *step, todos: [{content: Run the tests, status: in_progress}]}
  subagent/start: {<<: *step, callId: c4, sessionId: s3, description: Find the callers}
  session/compacted: {summary: The test was fixed., keepFromSeq: 40}
  session/rewound: {toSeq: 8, undo: false}

hooks:
  agent/pre-step:
    payload: {<<: *step, messages: &messages [{role: user, content: *input, source: user}]}
    answer: {kind: reject, reason: Not on this branch.}
  agent/request: {payload: *step, answer: {kind: config, provider: ollama, model: qwen3}}
  llm/stream:
    payload: {provider: ollama, model: qwen3, purpose: turn, system: You are a coding agent., messages: *messages, tools: []}
    answer: {kind: done}
  agent/request-error:
    payload: {failure: {kind: transient, message: Overloaded., status: 529}, attempt: 1}
    answer: {kind: retry, delayMs: 500}
  tools/pre-execute: {payload: *call, answer: {kind: next, payload: {<<: *call, arguments: {command: pytest -q}}}}
  tools/guard: {payload: *call, answer: {kind: deny, reason: Not now.}}
  tools/execute: {payload: *call, answer: {kind: result, content: 1 passed}}
  tools/post-execute:
    payload: &finished {<<: *call, result: {kind: result, content: *output, isError: false}}
    answer: {kind: accept, context: Now run the linter.}
  agent/turn-stopping:
    payload: {turn: 1, text: Fixed., changedFiles: [/app/a.py], unsavedFiles: [], continuations: 0}
    answer: {kind: continue, message: One test still fails.}
  tools/result: {payload: *finished}
  session/event: {payload: *event}
  agent/status: {payload: {status: running}}
