-- The chat's buffer as a list of blocks. Only rows that changed are written, a few at a time,
-- and only rows in view are highlighted.
local markdown = require("turngate.ui.markdown")
local scratch = require("turngate.ui.scratch")

local M = {}

local ROWS_A_WRITE = 300

---@class turngate.Block
---@field rows turngate.Row[]
---@field seq? integer The event that made it.
---@field draw? fun(block: turngate.Block) Brings `rows` up to date before they are written.
---@field hidden? boolean
---@field open? boolean Nil unless it folds.
---@field path? string The file that it is about.
---@field index? integer
---@field first? integer How many lines lie above it.
---@field written? integer How many lines it has in the buffer.
---@field dirty? integer The first row that is not in the buffer.
---@field stale? boolean

local blocks = {} ---@type turngate.Block[]
local shown = {} ---@type turngate.Row[] One for each line but the last, which is empty.
local first_dirty = math.huge
local buf ---@type integer?

---@type turngate.Block Always the last.
M.footer = { rows = {} }

---@param block turngate.Block
---@param from? integer The first row that changed.
function M.touch(block, from)
  block.dirty, block.stale = math.min(block.dirty or math.huge, from or 1), true
  first_dirty = math.min(first_dirty, block.index)
end

---@generic T
---@param block T|turngate.Block
---@return T
function M.add(block)
  block.index, block.written, M.footer.index = #blocks, 0, #blocks + 1
  table.insert(blocks, #blocks, block)
  M.touch(block)
  return block
end

---@return turngate.Block[]
function M.blocks()
  return blocks
end

---@param from integer
---@param to integer
---@param rows turngate.Row[]
local function splice(from, to, rows)
  local after, lines = vim.list_slice(shown, to + 1), {}
  for index = #shown, from + 1, -1 do
    shown[index] = nil
  end
  vim.list_extend(vim.list_extend(shown, rows), after)
  for index, row in ipairs(rows) do
    lines[index] = row.text
  end
  local target = M.buffer()
  vim.bo[target].modifiable = true
  vim.api.nvim_buf_set_lines(target, from, to, false, lines)
  vim.bo[target].modifiable = false
end

function M.clear()
  if #shown > 0 then
    splice(0, #shown, {})
  end
  blocks, M.footer.index, M.footer.written = { M.footer }, 1, 0
  M.touch(M.footer)
end

---@return integer
function M.buffer()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf, shown = scratch.buffer("chat"), {}
    vim.bo[buf].undolevels, vim.bo[buf].modifiable = -1, false
    for _, block in ipairs(blocks) do
      block.written = 0
      M.touch(block)
    end
  end
  return buf
end

---@param line integer
---@return turngate.Block?
function M.block_at(line)
  return shown[line] and shown[line].block
end

---@param block turngate.Block
local function write(block)
  if block.stale and block.draw then
    block.draw(block)
  end
  local all = block.hidden and {} or block.rows
  local from = math.min(block.dirty, block.written + 1, #all + 1)
  local to = math.min(#all, from + ROWS_A_WRITE - 1)
  local rows = vim.list_slice(all, from, to)
  for _, row in ipairs(rows) do
    row.block = block
  end
  splice(block.first + from - 1, block.first + block.written, rows)
  block.written, block.dirty, block.stale = to, to < #all and to + 1 or nil, false
end

---Writes what changed. A window whose cursor is on the last line follows the end.
---@param deadline number As `vim.uv.hrtime()`.
---@return boolean done
function M.flush(deadline)
  local views = {}
  for _, win in ipairs(vim.fn.win_findbuf(M.buffer())) do
    views[win] = vim.api.nvim_win_get_cursor(win)[1] > #shown
  end
  while first_dirty <= #blocks do
    local block, above = blocks[first_dirty], blocks[first_dirty - 1]
    block.first = above and above.first + above.written or 0
    if block.dirty then
      write(block)
    end
    first_dirty = first_dirty + (block.dirty and 0 or 1)
    if vim.uv.hrtime() > deadline then
      break
    end
  end
  for win, follows in pairs(views) do
    if follows then
      vim.api.nvim_win_call(win, function()
        vim.fn.winrestview({ lnum = #shown + 1, col = 0, topline = #shown + 1, skipcol = 0 })
        vim.cmd("normal! zb")
      end)
    end
  end
  return first_dirty > #blocks
end

local namespace = vim.api.nvim_create_namespace("turngate.chat")
vim.api.nvim_set_decoration_provider(namespace, {
  on_win = function(_, _, drawn)
    return drawn == buf
  end,
  on_line = function(_, _, drawn, line)
    local row = shown[line + 1]
    if not row then
      return
    end
    local function mark(from, to, group)
      local options = { end_col = to, hl_group = group, conceal = not group and "" or nil }
      options.ephemeral, options.strict = true, false
      vim.api.nvim_buf_set_extmark(drawn, namespace, line, from, options)
    end
    if row.hl then
      mark(0, #row.text, row.hl)
    end
    for _, span in ipairs(markdown.marks(row)) do
      mark(span[1], span[2], span[3])
    end
  end,
})

M.clear()
return M
