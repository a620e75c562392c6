-- How each kind of block in the chat looks.
local markdown = require("turngate.ui.markdown")
local text = require("turngate.ui.text")

local M = {}

local LIVE_LINES, LIVE_BYTES = 6, 16000

---@param message string
---@param hl string
---@return turngate.Block
function M.note(message, hl)
  return { rows = text.add({}, message, hl) }
end

---@param name string
---@param hl string
---@return turngate.Block
function M.heading(name, hl)
  return { rows = { { text = "" }, { text = "▍" .. name, hl = hl } } }
end

---@class turngate.Prose: turngate.Block
---@field parts string[]
---@field feed fun(delta: string): integer Gives the first row that changed.

---@param spaced? boolean Whether an empty line comes first.
---@return turngate.Prose
function M.prose(spaced)
  local rows, parts = { spaced and { text = "" } or nil }, {}
  local stream = markdown.stream(rows)
  return {
    rows = rows,
    parts = parts,
    feed = function(delta)
      parts[#parts + 1] = delta
      return stream:feed(delta)
    end,
    draw = function()
      stream:settle()
    end,
  }
end

---One line, until it is opened.
---@param title string
---@return turngate.Prose
function M.folded(title)
  local block = M.prose()
  local body, settle = block.rows, assert(block.draw)
  block.open = false
  block.draw = function()
    settle(block)
    block.rows = { { text = (block.open and "▾ " or "▸ ") .. title, hl = "TurngateMuted" } }
    for index, row in ipairs(block.open and body or {}) do
      block.rows[index + 1] = { text = "  " .. row.text, hl = "TurngateMuted" }
    end
  end
  return block
end

---Adds a call's arguments to `rows`, whole.
---@param rows turngate.Row[]
---@param arguments table<string, any>
---@param indent string
function M.add_arguments(rows, arguments, indent)
  for name, value in vim.spairs(arguments) do
    local shown = type(value) == "string" and value or vim.json.encode(value)
    if shown:find("\n") then
      text.add(text.add(rows, name .. ":", "TurngateMuted", indent), shown, nil, indent .. "  ")
    else
      text.add(rows, name .. ": " .. shown, "TurngateMuted", indent)
    end
  end
end

---@class turngate.Call: turngate.Block
---@field title string
---@field arguments table<string, any>
---@field state "running"|"waiting"|"done"|"failed"
---@field output string
---@field notes turngate.Row[] Who decided what.

local SIGNS = {
  running = { "●", "DiagnosticInfo" },
  waiting = { "?", "DiagnosticWarn" },
  done = { "✓", "DiagnosticOk" },
  failed = { "✗", "DiagnosticError" },
}

---@param call turngate.Call
local function draw_call(call)
  local sign, arrow = SIGNS[call.state], call.open and "▾ " or "▸ "
  local head = arrow .. sign[1]
  local marks = { { 0, #arrow, "TurngateMuted" }, { #arrow, #head, sign[2] } }
  local rows = { { text = head .. " " .. text.line(call.title, 120), marks = marks } }
  vim.list_extend(rows, call.notes)
  call.rows = rows
  if not call.open and call.state == "done" then
    return
  end
  local output = call.output:gsub("\27%[[%d;?]*%a", ""):gsub("\r\n", "\n"):gsub("\n$", "")
  if call.open then
    local old, new = call.arguments.old_string, call.arguments.new_string
    if type(old) == "string" and type(new) == "string" then
      text.add_diff(rows, old .. "\n", new .. "\n")
    else
      M.add_arguments(rows, call.arguments, "  ")
    end
    text.add(rows, output, nil, "  │ ")
  elseif call.state == "failed" then
    if not call.notes[1] then
      text.add(rows, text.line(output, 120), "TurngateMuted", "  │ ")
    end
  elseif output ~= "" then
    local lines = vim.split(output, "\n", { plain = true })
    for index = math.max(1, #lines - LIVE_LINES + 1), #lines do
      local redrawn = lines[index]:match("([^\r]*)\r?$", -400) -- as a progress bar leaves it
      text.add(rows, redrawn, "TurngateMuted", "  │ ")
    end
  end
end

---@param data {name: string, arguments: table, title?: string, path?: string}
---@return turngate.Call
function M.call(data)
  return {
    rows = {},
    title = data.title or data.name,
    path = data.path,
    arguments = data.arguments,
    state = "running",
    output = "",
    notes = {},
    open = false,
    draw = draw_call,
  }
end

---@param call turngate.Call
---@param more string
function M.add_output(call, more)
  call.output = (call.output .. more):sub(-LIVE_BYTES)
end

local BOXES = {
  pending = { "☐ " },
  in_progress = { "◐ ", "DiagnosticInfo" },
  completed = { "☑ ", "TurngateMuted" },
}

---@param rows turngate.Row[]
---@param todos {content: string, status: string}[]
function M.add_todos(rows, todos)
  vim.list_extend(rows, { { text = "" }, { text = "To do", hl = "Title" } })
  for _, todo in ipairs(todos) do
    local box = BOXES[todo.status]
    rows[#rows + 1] = { text = box[1] .. text.line(todo.content), hl = box[2] }
  end
end

return M
