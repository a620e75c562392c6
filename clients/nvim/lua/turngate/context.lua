-- Describes parts of the current buffer for a prompt.
local client = require("turngate.client")

local M = {}

---@return string
local function name()
  local path = vim.api.nvim_buf_get_name(0)
  return path == "" and "an unnamed buffer" or vim.fs.relpath(client.root(), path) or path
end

---@return string
function M.file()
  return (name():find("%s") and '@"%s"' or "@%s"):format(name())
end

---The lines as they are now, saved or not.
---@param first integer
---@param last integer
---@return string
function M.lines(first, last)
  local code = table.concat(vim.api.nvim_buf_get_lines(0, first - 1, last, false), "\n")
  local fence = "```"
  for run in code:gmatch("```+") do
    fence = #run >= #fence and run .. "`" or fence
  end
  local head = ("%s, lines %d-%d:"):format(name(), first, last)
  return table.concat({ head, fence .. vim.bo.filetype, code, fence }, "\n")
end

---@param first integer
---@param last integer
---@return string? list Nil if those lines have none.
function M.diagnostics(first, last)
  local found, lines = vim.diagnostic.get(0), {}
  table.sort(found, function(a, b)
    return a.lnum < b.lnum
  end)
  for _, item in ipairs(found) do
    if item.lnum < last and (item.end_lnum or item.lnum) + 1 >= first then
      local severity = vim.diagnostic.severity[item.severity]:lower()
      local source = item.source and " (" .. item.source .. ")" or ""
      table.insert(
        lines,
        ("- line %d, %s: %s%s"):format(item.lnum + 1, severity, item.message, source)
      )
    end
  end
  return lines[1] and ("Diagnostics in %s:\n%s"):format(M.file(), table.concat(lines, "\n"))
end

return M
