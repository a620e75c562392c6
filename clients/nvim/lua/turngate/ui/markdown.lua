-- Markdown, a line at a time: a delta costs the same however long the reply is, and a fence that
-- one reply leaves open does not swallow the next.
local text = require("turngate.ui.text")

local M = {}

local MAX_LINE = 1500 -- bytes; Neovim lays out a whole line to draw any of it
local MAX_COLOURED = 150 -- lines in a fence

---@class turngate.Fence
---@field marker string
---@field language string
---@field rows turngate.Row[]
---@field closed? boolean
---@field coloured? boolean

---@class turngate.Stream
---@field rows turngate.Row[]
---@field private done integer How many rows are final.
---@field private rest string The unfinished line.
---@field private fence? turngate.Fence
local Stream = {}
Stream.__index = Stream

---@param rows turngate.Row[] It adds to these.
---@return turngate.Stream
function M.stream(rows)
  return setmetatable({ rows = rows, done = #rows, rest = "" }, Stream)
end

---@private
---@param line string
function Stream:finish(line)
  local row, fence = { text = text.visible((line:gsub("\r$", ""))) }, self.fence
  local marker, info = row.text:match("^%s*(```+)([^`]*)$")
  if not marker then
    marker, info = row.text:match("^%s*(~~~+)(.*)$")
  end
  if fence and marker and vim.startswith(marker, fence.marker) and not info:find("%S") then
    row.hl, fence.closed, self.fence = "TurngateMuted", true, nil
  elseif fence then
    row.code = fence
    table.insert(fence.rows, row)
  elseif marker then
    row.hl = "TurngateMuted"
    self.fence = { marker = marker, language = info:match("[%w_]+") or "", rows = {} }
  else
    row.markdown = true
  end
  self.done = self.done + 1
  self.rows[self.done] = row
end

---@param delta string
---@return integer first The first row that changed.
function Stream:feed(delta)
  local first, all, at = self.done + 1, self.rest .. delta, 1
  while true do
    local window = all:sub(at, at + MAX_LINE)
    local stop = window:find("\n", 1, true)
    if stop then
      self:finish(window:sub(1, stop - 1))
    elseif #window > MAX_LINE then
      stop = window:match("^.*() ") or (window:match("^.+()[^\128-\191]") or #window) - 1
      self:finish(window:sub(1, stop))
    else
      break
    end
    at = at + stop
  end
  self.rest = all:sub(at)
  return first
end

---Brings the last row up to date: once a frame, not once a delta.
function Stream:settle()
  local row = { text = text.visible(self.rest), markdown = not self.fence }
  self.rows[self.done + 1] = self.rest ~= "" and row or nil
end

---@param fence turngate.Fence
local function colour(fence)
  local name = vim.filetype.match({ filename = "x." .. fence.language }) or fence.language
  local language = vim.treesitter.language.get_lang(name)
  if not language or not vim.treesitter.language.add(language) then
    return
  end
  local query = vim.treesitter.query.get(language, "highlights")
  if not query then
    return
  end
  local lines = vim.tbl_map(function(row)
    row.marks = {}
    return row.text
  end, fence.rows)
  local source = table.concat(lines, "\n")
  local tree = vim.treesitter.get_string_parser(source, language):parse()[1]
  for id, node in query:iter_captures(tree:root(), source) do
    local top, left, bottom, right = node:range()
    for line = top, math.min(bottom, #lines - 1) do
      local from, to = line == top and left or 0, line == bottom and right or #lines[line + 1]
      table.insert(fence.rows[line + 1].marks, { from, to, "@" .. query.captures[id] })
    end
  end
end

---@param line string
---@return turngate.Mark[]
local function inline(line)
  if line:find("^#+ ") then
    return { { 0, #line, "@markup.heading" } }
  elseif line:find("^>") then
    return { { 0, #line, "@markup.quote" } }
  end
  local marks = {}
  local bullet = line:match("^%s*[-*+]() ") or line:match("^%s*%d+[.)]() ")
  marks[1] = bullet and { 0, bullet - 1, "@markup.list" }
  local function spans(pattern, width, group)
    line = line:gsub(pattern, function(from, to)
      vim.list_extend(marks, {
        { from - 1, to - 1, group },
        { from - 1, from - 1 + width },
        { to - 1 - width, to - 1 },
      })
      return ("x"):rep(to - from) -- so that no later pattern matches inside it
    end)
  end
  spans("()`[^`]+`()", 1, "TurngateCode")
  spans("()%f[%w*]%*%*[^*%s][^*]-%*%*%f[^%w*]()", 2, "@markup.strong")
  spans("()%f[%w*]%*%a[^*]-%*%f[^%w*]()", 1, "@markup.italic")
  for from, to in line:gmatch("()https?://[^%s)>]+()") do
    table.insert(marks, { from - 1, to - 1, "@markup.link.url" })
  end
  return marks
end

---Worked out when a row first comes into view.
---@param row turngate.Row
---@return turngate.Mark[]
function M.marks(row)
  local fence = row.code
  if fence and fence.closed and not fence.coloured and #fence.rows <= MAX_COLOURED then
    fence.coloured = true
    pcall(colour, fence) -- a parser and its queries may not match
  elseif row.markdown and not row.marks then
    row.marks = inline(row.text)
  end
  return row.marks or {}
end

return M
