-- The buffer in which prompts are written, with `@file` completion.
local client = require("turngate.client")
local document = require("turngate.ui.document")
local scratch = require("turngate.ui.scratch")
local session = require("turngate.session")

local M = {}

local buf ---@type integer?
local files = {} ---@type string[]
local sent = {} ---@type string[]
local recalled = 1

---@return string
local function draft()
  return vim.trim(table.concat(vim.api.nvim_buf_get_lines(M.buffer(), 0, -1, false), "\n"))
end

---@param content string
local function set(content)
  vim.api.nvim_buf_set_lines(M.buffer(), 0, -1, false, vim.split(content, "\n", { plain = true }))
end

---Adds to the draft, and leaves an empty line to go on in.
---@param content string
function M.append(content)
  set(vim.trim(draft() .. "\n\n" .. content) .. "\n")
end

---@param send fun(input: string, failed: fun())
local function submit(send)
  if vim.fn.pumvisible() == 1 then
    vim.fn.complete(vim.fn.col("."), {})
  end
  local input = draft()
  if input == "" then
    return
  end
  table.insert(sent, input)
  recalled = #sent + 1
  set("")
  local chat = scratch.window(document.buffer())
  if chat then
    vim.api.nvim_win_set_cursor(chat, { vim.api.nvim_buf_line_count(document.buffer()), 0 })
  end
  send(input, function()
    set(vim.trim(input .. "\n" .. draft()))
  end)
end

---@param step integer
local function recall(step)
  if draft() == (sent[recalled] or "") then -- never over something that was typed
    recalled = math.max(1, math.min(#sent + 1, recalled + step))
    set(sent[recalled] or "")
  end
end

local function complete()
  local before = vim.api.nvim_get_current_line():sub(1, vim.fn.col(".") - 1)
  local start, query = (" " .. before):match("[%s(%[]()@(%S*)$")
  if not start or vim.api.nvim_get_current_buf() ~= buf or vim.fn.mode() ~= "i" then
    return
  end
  local found = query == "" and vim.list_slice(files, 1, 50)
    or vim.fn.matchfuzzy(files, query, { limit = 500 })
  if not files[1] then -- no repository: complete a folder at a time
    found = vim.fn.getcompletion(vim.fn.escape(query, "`$\\"), "file")
  end
  local items = vim.tbl_map(function(path)
    return { word = (path:find("%s") and '@"%s"' or "@%s"):format(path), abbr = path, equal = 1 }
  end, found)
  vim.fn.complete(start - 1, items)
end

local function list_files()
  local command = vim.split("git -c core.fsmonitor=false ls-files -zco --exclude-standard", " ")
  pcall(vim.system, command, { cwd = client.root() }, function(result)
    files = vim.split(result.stdout or "", "\0", { plain = true, trimempty = true })
  end)
end

---@return integer
function M.buffer()
  if buf and vim.api.nvim_buf_is_loaded(buf) then
    return buf
  end
  buf = scratch.buffer("prompt")
  vim.bo[buf].completeopt = "menuone,noselect"
  local function map(mode, key, action, argument, description)
    scratch.map(buf, mode, key, function()
      action(argument)
    end, description)
  end
  map("n", "<CR>", submit, session.send, "send")
  map({ "n", "i" }, "<C-s>", submit, session.send, "send")
  map({ "n", "i" }, "<C-q>", submit, session.queue, "queue")
  map("i", "<C-c>", session.cancel, nil, "cancel")
  map("n", "<C-p>", recall, -1, "an earlier prompt")
  map("n", "<C-n>", recall, 1, "a later prompt")
  vim.api.nvim_create_autocmd("InsertEnter", { buffer = buf, callback = list_files })
  vim.api.nvim_create_autocmd("InsertCharPre", {
    buffer = buf,
    callback = function()
      vim.schedule(complete)
    end,
  })
  return buf
end

return M
