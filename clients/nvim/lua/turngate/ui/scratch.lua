-- Buffers and windows that hold no file.
local M = {}

local namespace = vim.api.nvim_create_namespace("turngate.scratch")

---A buffer with no swap file, whose text is never read as a modeline.
---@param name? string
---@return integer
function M.buffer(name)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].modeline, vim.bo[buf].undofile = false, false
  if name then
    -- `:bdelete` leaves the name taken.
    local old = vim.fn.bufnr("^turngate://" .. name .. "$")
    M.delete(old > 0 and old or nil)
    vim.api.nvim_buf_set_name(buf, "turngate://" .. name)
  end
  return buf
end

---@param buf? integer
function M.delete(buf)
  if buf and vim.api.nvim_buf_is_valid(buf) then
    vim.api.nvim_buf_delete(buf, { force = true })
  end
end

---Fills a new buffer, for reading only.
---@param buf integer
---@param rows turngate.Row[]
function M.fill(buf, rows)
  local lines = vim.tbl_map(function(row)
    return row.text
  end, rows)
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  vim.bo[buf].modifiable = false
  for index, row in ipairs(rows) do
    if row.hl then
      local mark = { end_col = #row.text, hl_group = row.hl }
      vim.api.nvim_buf_set_extmark(buf, namespace, index - 1, 0, mark)
    end
  end
end

---Sets options as `:setlocal` does, so that no file's window inherits them.
---@param win integer
---@param options table<string, any>
function M.set(win, options)
  for name, value in pairs(options) do
    vim.api.nvim_set_option_value(name, value, { win = win, scope = "local" })
  end
end

---@param buf integer
---@param mode string|string[]
---@param key string
---@param action function
---@param description string
function M.map(buf, mode, key, action, description)
  vim.keymap.set(mode, key, function()
    action()
  end, { buffer = buf, nowait = true, desc = "Turngate: " .. description })
end

---@param buf? integer
---@return integer? win The window of this tab page that shows the buffer.
function M.window(buf)
  local win = buf and vim.fn.bufwinid(buf) or -1
  return win ~= -1 and win or nil
end

return M
