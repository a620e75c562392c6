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

---Neovim tells a server only of its own diagnostics, and ours has none. This adds everyone's.
---@param params lsp.CodeActionParams
---@return lsp.CodeActionParams
function M.with_diagnostics(params)
  if vim.tbl_get(params, "context", "diagnostics", 1) then
    return params
  end
  local first, last = params.range.start.line, params.range["end"].line
  local found = vim.tbl_filter(function(item)
    return item.lnum <= last and (item.end_lnum or item.lnum) >= first
  end, vim.diagnostic.get(vim.uri_to_bufnr(params.textDocument.uri)))
  table.sort(found, function(a, b)
    return a.severity < b.severity or a.severity == b.severity and a.lnum < b.lnum
  end)
  local diagnostics = vim.tbl_map(function(item)
    local range = {
      start = { line = item.lnum, character = item.col },
      ["end"] = { line = item.end_lnum, character = item.end_col },
    }
    return { range = range, message = item.message, source = item.source }
  end, found)
  return vim.tbl_deep_extend("force", params, { context = { diagnostics = diagnostics } })
end

return M
