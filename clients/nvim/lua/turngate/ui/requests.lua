-- What an approval and a question look like, and what their keys do.
local blocks = require("turngate.ui.blocks")
local card = require("turngate.ui.card")
local diffs = require("turngate.ui.diff")
local text = require("turngate.ui.text")

local M = {}

---@param session_id string
---@return turngate.Row[]
local function origin(session_id)
  local current = require("turngate.session").current
  if current and current.id == session_id then
    return {}
  end
  return text.add({}, "From another session, " .. session_id:sub(1, 8), "WarningMsg")
end

---@param params table As in `approval/request`.
---@param answer fun(result: table)
---@return turngate.Request
function M.approval(params, answer)
  local diff, arguments = params.diff and diffs.new(params.diff), params.call.arguments
  local request = { diff = diff }

  local function amended()
    local now = diff and diff:text()
    return diff and now ~= params.diff.newText and now or nil
  end
  local function allow(remember)
    return function()
      answer({ decision = "allow", remember = remember, newText = amended() })
    end
  end
  local function deny()
    request.input = card.input("Deny: tell the model why, or leave it empty", "", function(why)
      answer({ decision = "deny", message = why:find("%S") and why or nil })
    end)
  end
  local function edit_command()
    request.input = card.input("Run this instead", arguments.command, function(command)
      local changed = vim.tbl_extend("force", arguments, { command = command })
      answer({ decision = "allow", arguments = changed })
    end)
  end
  local function edit_diff()
    local function back()
      diff:hide()
      require("turngate.approvals").review()
    end
    local keys = { { "ga", "allow", allow() }, { "gd", "deny", deny }, { "q", "back", back } }
    vim.cmd.wincmd("p") -- the card closes meanwhile, so the way back must not lead to it
    diff:open(keys)
  end

  function request.card()
    local keys = { { "a", "allow", allow() }, { "d", "deny", deny } }
    local rows = text.add(origin(params.sessionId), params.reason, "TurngateMuted")
    if params.rule then
      text.add(rows, "Always: " .. params.rule, "TurngateMuted")
    end
    text.add(rows, "")
    if diff then
      table.insert(keys, { "e", "edit diff", edit_diff })
      local state = amended() and ", with your edits" or ""
      local name = ("%s (%s%s)"):format(text.path(params.diff.path), params.diff.status, state)
      text.add_diff(text.add(rows, name, "Title"), params.diff.oldText, diff:text())
    elseif params.call.name == "bash" and type(arguments.command) == "string" then
      table.insert(keys, { "e", "edit", edit_command })
      local others = vim.deepcopy(arguments)
      others.command = nil
      blocks.add_arguments(text.add(rows, "$ " .. arguments.command, "Title"), others, "")
    else
      blocks.add_arguments(text.add(rows, params.title, "Title"), arguments, "")
    end
    if params.rule then
      table.insert(keys, { "A", "always", allow("session") })
      table.insert(keys, { "W", "always in workspace", allow("workspace") })
    end
    return { title = "Allow " .. params.call.name .. "?", rows = rows, keys = keys }
  end
  return request
end

---@param params table As in `question/request`.
---@param answer fun(result: table)
---@return turngate.Request
function M.question(params, answer)
  local request = {}
  local function write()
    request.input = card.input("Your answer", "", function(words)
      answer(words:find("%S") and { answer = words } or vim.empty_dict())
    end)
  end
  local function dismiss()
    answer(vim.empty_dict())
  end
  function request.card()
    local rows = text.add(origin(params.sessionId), "\n" .. params.question, "Title")
    local keys = { { "i", "write an answer", write }, { "d", "dismiss", dismiss } }
    for index, option in ipairs(params.options) do
      local function choose()
        answer({ answer = option })
      end
      text.add(rows, (index < 10 and "[%d] %s" or " %d %s"):format(index, option))
      keys[#keys + 1] = index < 10 and { tostring(index), nil, choose } or nil
    end
    return { title = "Question", rows = rows, keys = keys }
  end
  return request
end

return M
