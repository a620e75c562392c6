-- Turns a session's events into the chat's blocks, a few milliseconds at a time.
local blocks = require("turngate.ui.blocks")
local document = require("turngate.ui.document")
local footer = require("turngate.ui.footer")
local rewinds = require("turngate.ui.rewinds")
local text = require("turngate.ui.text")

local M = {}

local SLICE_NS, FRAME_MS = 2e6, 25

local queue, head, tail, scheduled = {}, 1, 0, false
local seq = -1
local speaker ---@type string?
local last ---@type turngate.Block?
local reply ---@type table<string, turngate.Prose> This step's text and reasoning.
local calls ---@type table<string, turngate.Call>
local prompts ---@type {seq: integer, turn: integer, text?: string}[]

---@generic T
---@param block T|turngate.Block
---@return T
local function add(block)
  block.seq, last = seq, block
  return document.add(block)
end

---@param name "You"|"Turngate"
local function speak(name)
  if speaker ~= name then
    speaker = name
    add(blocks.heading(name, name == "You" and "TurngateUser" or "TurngateAgent"))
    last = nil
  end
end

---@param content table[]
---@param kind? string
---@return string
local function words(content, kind)
  local parts = {}
  for _, block in ipairs(content) do
    if block.type == (kind or "text") then
      parts[#parts + 1] = block.text
    elseif not kind and (block.type == "file" or block.type == "image") then
      parts[#parts + 1] = block.path and "@" .. text.path(block.path) or "[image]"
    end
  end
  return table.concat(parts, kind and "" or "\n")
end

---@param kind "text"|"reasoning"
---@param delta string
local function stream(kind, delta)
  if not reply[kind] then
    speak("Turngate")
    reply[kind] = add(kind == "text" and blocks.prose(last ~= nil) or blocks.folded("Reasoning"))
  end
  document.touch(reply[kind], reply[kind].feed(delta))
end

---@param kind string
local function drop(kind)
  local block = reply[kind]
  if block then
    block.rows, block.draw, reply[kind] = {}, nil, nil
    document.touch(block)
  end
end

---@param call_id? string
---@param message string
---@param hl string
local function note(call_id, message, hl)
  local call = calls[call_id]
  if call then
    text.add(call.notes, message, hl, "  ")
    document.touch(call)
  else
    add(blocks.note(message, hl))
  end
end

---@param call_id string
---@param fields table
local function update(call_id, fields)
  local call = calls[call_id]
  if call then
    for name, value in pairs(fields) do
      call[name] = value
    end
    document.touch(call)
  end
end

local on = {} ---@type table<string, fun(data: table)>

on["turn/queued"] = function(data)
  footer.wait({ turn = data.turn, label = "Queued", text = words(data.content) })
end

on["turn/start"] = function(data)
  speaker = nil
  table.insert(prompts, { seq = seq, turn = data.turn })
  footer.stop_waiting(function(entry)
    return entry.turn == data.turn
  end)
end

on["step/start"] = function()
  reply = {}
end

on["user/message"] = function(data)
  local said = words(data.content)
  if data.source ~= "user" then
    add(blocks.folded("Context from " .. text.line(data.source))).feed(said)
    return
  end
  footer.stop_waiting(function(entry)
    return entry.steer and entry.text == said
  end)
  local prompt = prompts[#prompts] or {}
  prompt.text = prompt.text or said
  speak("You")
  add(blocks.prose()).feed(said)
end

on["assistant/chunk"] = function(data)
  if data.chunk.text then
    stream(data.chunk.type == "text-delta" and "text" or "reasoning", data.chunk.text)
  end
end

on["assistant/message"] = function(data)
  for _, kind in ipairs({ "reasoning", "text" }) do
    local whole = words(data.content, kind)
    if whole ~= table.concat(reply[kind] and reply[kind].parts or {}) then
      drop(kind)
      stream(kind, whole)
    end
  end
  reply = {}
end

on["request/retry"] = function(data)
  drop("text")
  drop("reasoning")
  note(nil, ("↻ Retrying in %.1f s: %s"):format(data.delayMs / 1000, data.message), "WarningMsg")
end

on["tool/call"] = function(data)
  speak("Turngate")
  calls[data.callId] = add(blocks.call(data))
end

on["tool/output"] = function(data)
  local call = calls[data.callId]
  if call and call.state == "running" then
    blocks.add_output(call, data.text)
    document.touch(call)
  end
end

on["tool/result"] = function(data)
  local state = data.isError and "failed" or "done"
  update(data.callId, { state = state, output = words(data.content), arguments = data.arguments })
  if data.arguments then -- the title still shows what the model asked for
    local command = data.arguments.command
    local ran = type(command) == "string" and "instead: " .. text.line(command, 120)
    note(data.callId, "ran " .. (ran or "with other arguments"), "TurngateMuted")
  end
end

on["approval/asked"] = function(data)
  update(data.callId, { state = "waiting" })
end

on["approval/decided"] = function(data)
  update(data.callId, { state = "running" })
  if data.remember then
    note(data.callId, "always allowed in this " .. data.remember, "TurngateMuted")
  end
end

local VERDICTS = {
  deny = "denied this",
  ask = "asked for approval",
  block = "blocked the result",
  reject = "rejected the step",
  continue = "sent the agent back",
  rewrote = "rewrote this",
  fail = "failed the turn",
  failed = "failed",
  timeout = "timed out",
}

on["hook/decided"] = function(data)
  local verdict = VERDICTS[data.outcome]
  if verdict and (data.callId or data.outcome ~= "rewrote") then
    local why = data.message and ": " .. text.line(data.message, 300) or ""
    note(data.callId, ("⚑ Hook %s %s%s"):format(data.hook, verdict, why), "WarningMsg")
  end
end

on["subagent/start"] = function(data)
  note(data.callId, "subagent " .. data.sessionId, "TurngateMuted")
end

on["session/notice"] = function(data)
  note(nil, "! " .. data.message, "WarningMsg")
end

on["session/todos"] = function(data)
  footer.set_todos(seq, data.todos)
end

on["session/compacted"] = function(data)
  add(blocks.folded("Compacted: the model sees a summary of what is above")).feed(data.summary)
end

on["session/rewound"] = function(data)
  rewinds.add(seq, data.toSeq)
  for _, block in ipairs(document.blocks()) do
    local hidden = block.seq and not rewinds.stands(block.seq) or nil
    if hidden ~= block.hidden then
      block.hidden = hidden
      document.touch(block)
    end
  end
  local marker = data.undo and "Rewind undone" or "Rewound (:Turngate rewind undo)"
  note(nil, "\n↶ " .. marker, "TurngateMuted")
end

on["turn/end"] = function(data)
  footer.stop_waiting(function(entry)
    return entry.turn == data.turn
  end)
  local kind, why = data.reason.kind, data.reason.message
  if kind == "aborted" then
    note(nil, "■ Cancelled", "TurngateMuted")
  elseif kind ~= "completed" then
    note(nil, ("■ Ended (%s)%s"):format(kind, why and ": " .. why or ""), "ErrorMsg")
  end
end

on["local/steer"] = function(data)
  footer.wait({ steer = true, label = "At the next step", text = data.text })
end

on["local/unsteer"] = function(data)
  footer.stop_waiting(function(entry)
    return entry.steer and entry.text == data.text
  end)
end

on["local/notice"] = function(data)
  document.add(blocks.note("! " .. data.message, "WarningMsg"))
end

local function pump()
  scheduled = false
  local deadline = vim.uv.hrtime() + SLICE_NS
  while head <= tail and vim.uv.hrtime() < deadline do
    local event = queue[head]
    queue[head], head, seq = nil, head + 1, event.seq or seq
    if on[event.type] then
      on[event.type](event.data)
    end
  end
  document.touch(document.footer)
  if not document.flush(deadline + SLICE_NS) or head <= tail then
    M.refresh(1)
  end
end

---Draws what changed, soon.
---@param ms? integer
function M.refresh(ms)
  if not scheduled then
    scheduled = true
    vim.defer_fn(pump, ms or FRAME_MS)
  end
end

---@param event {seq?: integer, type: string, data: table}
function M.push(event)
  if on[event.type] then
    tail = tail + 1
    queue[tail] = event
    M.refresh()
  end
end

---Keeps the last lines empty, for a window that floats over them.
---@param lines integer
function M.reserve(lines)
  footer.reserved = lines
  M.refresh(0)
end

---The turns that no rewind has taken back, oldest first.
---@return {turn: integer, text?: string}[]
function M.turns()
  return vim.tbl_filter(function(prompt)
    return rewinds.stands(prompt.seq)
  end, prompts)
end

function M.reset()
  queue, head, tail, speaker, last = {}, 1, 0, nil, nil
  reply, calls, prompts = {}, {}, {}
  footer.reset()
  rewinds.reset()
  document.clear()
end

M.reset()
return M
