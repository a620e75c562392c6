-- Approvals and questions wait in line. The first is shown, and takes the focus only on request.
local client = require("turngate.client")

local M = {}

local ARMED_AFTER_MS = 400 -- a key that was pressed twice must not answer the next request

---@class turngate.Request
---@field card fun(): turngate.Card
---@field diff? turngate.Diff
---@field input? integer The window in which the user is writing an answer.

local line = {} ---@type turngate.Request[]
local win ---@type integer?
local put_off, armed_at = false, 0

---@return integer
function M.count()
  return #line
end

---@return boolean
local function focused()
  return win == vim.api.nvim_get_current_win()
end

---@param card turngate.Card
---@return string
local function title(card)
  local count = #line > 1 and (" (1 of %d)"):format(#line) or ""
  return require("turngate.ui.text").line(card.title, 40) .. count
end

---@param focus? boolean
local function show(focus)
  if vim.fn.getcmdwintype() ~= "" then
    return -- windows cannot change until it closes
  end
  local card, request = require("turngate.ui.card"), line[1]
  card.close(win)
  win = nil
  vim.cmd.redrawstatus({ bang = true })
  if not request or put_off then
    return
  elseif request.diff and request.diff:is_current() then
    return
  end
  local content = request.card()
  content.title = title(content)
  for _, key in ipairs(content.keys) do
    local action = key[3]
    key[3] = function()
      if request == line[1] and vim.uv.now() >= armed_at then
        action()
      end
    end
  end
  table.insert(content.keys, {
    "q",
    nil,
    function()
      put_off = true
      show()
    end,
  })
  win = card.open(content)
  if focus then
    vim.cmd.stopinsert()
    vim.api.nvim_set_current_win(win)
  end
end

---Moves the cursor to the first request.
function M.review()
  if not line[1] then
    return require("turngate.ui.text").notify("Nothing is waiting for an answer.")
  end
  put_off = false
  show(true)
end

---Takes a request out of the line. After an answer, the cursor goes on to the next.
---@param request turngate.Request
---@param answered? boolean
function M.remove(request, answered)
  local was_first = line[1] == request
  line = vim.tbl_filter(function(other)
    return other ~= request
  end, line)
  local function close()
    require("turngate.ui.card").close(request.input)
    if request.diff then
      request.diff:close()
    end
    if was_first then
      armed_at = line[1] and vim.uv.now() + ARMED_AFTER_MS or 0
      show(answered)
    else
      M.recount()
    end
  end
  local function close_after(event)
    vim.api.nvim_create_autocmd(event, { once = true, callback = vim.schedule_wrap(close) })
  end
  local inside = request.input == vim.api.nvim_get_current_win()
    or request.diff and request.diff:is_current()
  if vim.fn.getcmdwintype() ~= "" then
    close_after("CmdwinLeave")
  elseif inside and not answered and vim.fn.mode():find("^[iR]") then
    -- Closing now would send the rest of their sentence to a file, as commands.
    require("turngate.ui.text").notify("The request was withdrawn. Esc closes it.")
    close_after("InsertLeave")
  else
    close()
  end
end

---Updates the count in the title, without moving someone who is reading.
function M.recount()
  if win and vim.api.nvim_win_is_valid(win) and line[1] then
    vim.api.nvim_win_set_config(win, { title = " " .. title(line[1].card()) .. " " })
  else
    show()
  end
end

---@param request turngate.Request
function M.add(request)
  table.insert(line, request)
  put_off = false
  M.recount()
end

for _, kind in ipairs({ "approval", "question" }) do
  client.serve(kind .. "/request", function(params, respond)
    local request
    request = require("turngate.ui.requests")[kind](params, function(answer)
      respond(answer)
      M.remove(request, true)
    end)
    M.add(request)
    return function()
      M.remove(request)
    end
  end)
end

vim.api.nvim_create_autocmd({ "TabEnter", "CmdwinLeave" }, {
  group = vim.api.nvim_create_augroup("turngate.approvals", {}),
  callback = vim.schedule_wrap(function()
    if line[1] and not focused() then
      show()
    end
  end),
})

return M
