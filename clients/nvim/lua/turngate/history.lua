-- What has been done: earlier sessions, forks, changed files and rewinds.
local card = require("turngate.ui.card")
local chat = require("turngate.ui.chat")
local client = require("turngate.client")
local session = require("turngate.session")
local text = require("turngate.ui.text")
local transcript = require("turngate.ui.transcript")

local M = {}

---@param info table
local function show(info)
  session.switch(info)
  chat.open()
end

---@param action fun(id: string, argument: string)
---@return fun(argument: string)
local function in_session(action)
  return function(argument)
    if not session.current then
      return text.notify("There is no session yet. Try :Turngate resume.")
    end
    action(session.current.id, argument)
  end
end

---@param query string
---@param use fun(rows: table[])
local function list(query, use)
  local params = { cwd = client.root(), query = query ~= "" and query or nil, limit = 200 }
  session.call("session/list", params, function(page)
    local rows = vim.tbl_filter(function(row)
      return row.title ~= "" -- a session has a title from its first prompt on
    end, page.sessions)
    if not rows[1] then
      return text.notify("No session was found in this workspace.")
    end
    use(rows)
  end)
end

---@param query string Words to search for.
function M.pick(query)
  local function label(row)
    local day = os.date("%b %d %H:%M", math.floor(row.updatedAt / 1000))
    local title = text.line(row.title, 70)
    return ("%s  %s%s"):format(day, title, row.status ~= "idle" and " (" .. row.status .. ")" or "")
  end
  list(query, function(rows)
    vim.ui.select(rows, { prompt = "Session", format_item = label }, function(row)
      if row then
        show(row)
      end
    end)
  end)
end

---@param id string Empty for the newest other session.
function M.resume(id)
  if id ~= "" then
    return session.call("session/attach", { sessionId = id }, show)
  end
  list("", function(rows)
    local is_shown = session.current and session.current.id == rows[1].sessionId
    show(is_shown and rows[2] or rows[1])
  end)
end

M.fork = in_session(function(id, turn)
  session.call("session/fork", { sessionId = id, turn = tonumber(turn) or turn:match(".+") }, show)
end)

M.changes = in_session(function(id, turn)
  local params = { sessionId = id, turn = tonumber(turn) or turn:match(".+") }
  session.call("session/diff", params, function(result)
    local items = {}
    for _, file in ipairs(result.files) do
      ---@diagnostic disable-next-line: deprecated
      local hunks = (vim.text.diff or vim.diff)(
        file.oldText,
        file.newText,
        { result_type = "indices" }
      )
      ---@cast hunks integer[][]
      for _, hunk in ipairs(hunks[1] and hunks or { { 0, 0, 1, 0 } }) do
        local summary = ("%s +%d -%d"):format(file.status, hunk[4], hunk[2])
        table.insert(items, { filename = file.path, lnum = math.max(hunk[3], 1), text = summary })
      end
    end
    for _, left in ipairs(result.leftOut) do
      table.insert(items, { filename = left.path, text = "left out: " .. left.reason })
    end
    if not items[1] then
      return text.notify("No file has changed.")
    end
    vim.fn.setqflist({}, " ", { title = "Turngate changes", items = items })
    chat.leave()
    vim.cmd("botright copen " .. math.min(#items, 10))
  end)
end)

---@param result table Of `session/rewind`.
---@return turngate.Row[]
local function outcome(result)
  local rows = text.add({}, result.restored[1] and "" or "\nNo file changes.")
  for _, path in ipairs(result.restored) do
    text.add(rows, "restore  " .. text.path(path))
  end
  for _, path in ipairs(result.conflicts) do
    text.add(rows, "keep     " .. text.path(path) .. " (changed since)", "WarningMsg")
  end
  for _, left in ipairs(result.leftOut) do
    text.add(rows, ("keep     %s (%s)"):format(text.path(left.path), left.reason), "WarningMsg")
  end
  return rows
end

---@param params table Of `session/rewind`.
---@param title string
local function preview(params, title)
  session.call("session/rewind", vim.tbl_extend("error", params, { dryRun = true }), function(plan)
    local win
    local function close()
      card.close(win)
    end
    local function rewind()
      close()
      session.call("session/rewind", params, function(done)
        local kept = table.concat(vim.tbl_map(text.path, done.conflicts), ", ")
        text.notify(
          ("Files restored: %d.%s"):format(#done.restored, kept ~= "" and " Kept: " .. kept or "")
        )
      end)
    end
    local keys = { { "y", "go ahead", rewind }, { "q", "leave it", close } }
    win = card.open({ title = title, rows = outcome(plan), keys = keys })
    if vim.fn.mode() == "n" then -- or the user has gone back to typing
      vim.api.nvim_set_current_win(win)
    end
  end)
end

M.rewind = in_session(function(id, argument)
  local function to(turn)
    preview({ sessionId = id, turn = turn }, ("Take back turn %s and later ones?"):format(turn))
  end
  if argument == "undo" then
    return preview({ sessionId = id, undo = true }, "Undo the last rewind?")
  elseif argument ~= "" then
    return to(tonumber(argument) or argument)
  end
  local turns = vim.iter(transcript.turns()):rev():totable()
  if not turns[1] then
    return text.notify("There is no turn to take back.")
  end
  local function label(turn)
    return ("turn %d  %s"):format(turn.turn, text.line(turn.text or "", 70))
  end
  vim.ui.select(turns, { prompt = "Rewind to before", format_item = label }, function(turn)
    if turn then
      to(turn.turn)
    end
  end)
end)

M.compact = in_session(function(id, instructions)
  text.notify("Compacting…")
  local params = { sessionId = id, instructions = instructions:match(".+") }
  session.call("session/compact", params, function(result)
    text.notify(result.compacted and "Compacted." or "There is nothing new to compact.")
  end)
end)

return M
