-- A proposed change as a real diff in a tab page of its own. The proposed side can be edited.
local scratch = require("turngate.ui.scratch")
local text = require("turngate.ui.text")

local M = {}

---@class turngate.Diff
---@field private change {path: string, oldText: string, newText: string}
---@field private newline string
---@field private ending string
---@field private old? integer
---@field private new? integer
---@field private tab? integer
---@field private back? integer
local Diff = {}
Diff.__index = Diff

---Line endings and the final newline are set aside only where both sides agree on them.
---Otherwise they stay in the buffers, where they show and come back byte for byte.
---@param change {path: string, oldText: string, newText: string}
---@return turngate.Diff
function M.new(change)
  local old, new = change.oldText, change.newText
  local both = " " .. old .. " " .. new
  local newline = both:find("\r\n") and not both:find("[^\r]\n") and "\r\n" or "\n"
  local ended = (old == "" or vim.endswith(old, newline)) and vim.endswith(new, newline)
  return setmetatable(
    { change = change, newline = newline, ending = ended and newline or "" },
    Diff
  )
end

---@private
---@param content string
---@return string[]
function Diff:split(content)
  return vim.split(content:sub(1, #content - #self.ending), self.newline, { plain = true })
end

---The proposed text, with the user's edits.
---@return string
function Diff:text()
  if not (self.new and vim.api.nvim_buf_is_loaded(self.new)) then
    return self.change.newText
  end
  local lines = vim.api.nvim_buf_get_lines(self.new, 0, -1, false)
  if vim.deep_equal(lines, self:split(self.change.newText)) then
    return self.change.newText
  end
  local joined = table.concat(lines, self.newline)
  return joined == "" and "" or joined .. self.ending
end

---@private
---@param buf? integer
---@param content string
---@param keys turngate.Key[]
---@return integer
function Diff:side(buf, content, keys)
  if buf and vim.api.nvim_buf_is_loaded(buf) then
    return buf
  end
  buf = scratch.buffer()
  local levels = vim.bo[buf].undolevels
  vim.bo[buf].undolevels = -1 -- or `u` would empty it
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, self:split(content))
  vim.bo[buf].undolevels = levels
  -- Colours only: a file type would start linters and servers on text that nobody has approved.
  local filetype = vim.filetype.match({ filename = self.change.path })
  if
    filetype and not pcall(vim.treesitter.start, buf, vim.treesitter.language.get_lang(filetype))
  then
    vim.bo[buf].syntax = filetype
  end
  for _, key in ipairs(keys) do
    scratch.map(buf, "n", key[1], key[3], key[2] or "")
  end
  return buf
end

---@return boolean
function Diff:is_open()
  return self.tab ~= nil and vim.api.nvim_tabpage_is_valid(self.tab)
end

---@return boolean
function Diff:is_current()
  return self.tab == vim.api.nvim_get_current_tabpage()
end

---@param keys turngate.Key[]
function Diff:open(keys)
  if self:is_open() then
    return vim.api.nvim_set_current_tabpage(self.tab)
  end
  self.back = vim.api.nvim_get_current_tabpage()
  self.old = self:side(self.old, self.change.oldText, keys)
  self.new = self:side(self.new, self.change.newText, keys)
  vim.bo[self.old].modifiable = false
  local function show(bar, status)
    vim.cmd.diffthis()
    scratch.set(0, { winbar = " " .. bar, statusline = " " .. status, conceallevel = 0 })
    scratch.set(0, { wrap = true, winfixbuf = true })
  end
  vim.cmd("tab sbuffer " .. self.old)
  self.tab = vim.api.nvim_get_current_tabpage()
  show("Now: " .. text.bar(text.path(self.change.path)), "]c next hunk  do drop this hunk")
  vim.api.nvim_open_win(self.new, true, { split = "right" })
  local labels = vim.tbl_map(function(key)
    return key[1] .. " " .. key[2]
  end, keys)
  show("Proposed: edit it freely", table.concat(labels, "  "))
  vim.cmd.diffupdate()
  if vim.fn.diff_hlID(1, 1) == 0 then
    vim.cmd("silent! normal! ]c")
  end
end

---Closes the tab page, and keeps the edits.
function Diff:hide()
  if not self:is_open() then
    return
  end
  if self:is_current() then
    vim.cmd.stopinsert()
    pcall(vim.api.nvim_set_current_tabpage, self.back)
  end
  pcall(vim.cmd.tabclose, vim.api.nvim_tabpage_get_number(self.tab)) -- it may be the last
end

function Diff:close()
  self:hide()
  scratch.delete(self.old)
  scratch.delete(self.new)
end

return M
