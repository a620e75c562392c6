-- Makes text from models, files and commands safe to show.
local M = {}

---@class turngate.Row One line of a window.
---@field text string
---@field hl? string A highlight group for the whole text.
---@field marks? turngate.Mark[]
---@field markdown? boolean
---@field code? turngate.Fence The fenced block that it lies in.
---@field block? turngate.Block

---@alias turngate.Mark [integer, integer, string?] Start, end and group. With no group, it hides.

-- C1 controls, bidi controls, zero-width characters and tags, as UTF-8.
local INVISIBLE = {
  "\194[\128-\159\173]",
  "\216\156",
  "\226\128[\139-\143\168-\174]",
  "\226\129[\160-\175]",
  "\239\187\191",
  "\243\160[\128-\135][\128-\191]",
}

---Spells out whatever could hide or reorder text. Tabs and newlines stay.
---@param text string
---@return string
function M.visible(text)
  text = text:gsub("[%z\1-\8\11-\31\127]", function(char)
    return "^" .. string.char(bit.bxor(char:byte(), 64))
  end)
  if text:find("[\194\216\226\239\243]") then
    for _, pattern in ipairs(INVISIBLE) do
      text = text:gsub(pattern, function(char)
        return ("<%04x>"):format(vim.fn.char2nr(char))
      end)
    end
  end
  return text
end

---@param text string
---@param limit? integer In characters.
---@return string
function M.line(text, limit)
  limit = limit or 200
  local flat = M.visible(text:sub(1, limit * 4 + 4)):gsub("%s+", " ")
  local cut = vim.fn.strcharpart(flat, 0, limit)
  return (#cut < #flat or #text > limit * 4 + 4) and cut .. "…" or cut
end

---For 'statusline' and 'winbar', which would evaluate `%{...}`.
---@param text string
---@return string
function M.bar(text)
  return (M.line(text):gsub("%%", "%%%%"))
end

---Adds the lines of `text` to `rows`.
---@param rows turngate.Row[]
---@param text string
---@param hl? string
---@param indent? string
---@return turngate.Row[]
function M.add(rows, text, hl, indent)
  for line in vim.gsplit(M.visible(text), "\n", { plain = true }) do
    rows[#rows + 1] = { text = (indent or "") .. line, hl = hl }
  end
  return rows
end

---Adds a unified diff to `rows`.
---@param rows turngate.Row[]
---@param old string
---@param new string
function M.add_diff(rows, old, new)
  if not (old .. new):find("[^\r]\n") then
    old, new = old:gsub("\r\n", "\n"), new:gsub("\r\n", "\n")
  end
  ---@diagnostic disable-next-line: deprecated
  local diff = (vim.text.diff or vim.diff)(old, new, { ctxlen = 2 }) --[[@as string]]
  local groups = { ["+"] = "Added", ["-"] = "Removed", ["@"] = "TurngateMuted" }
  for line in M.visible(diff):gmatch("[^\n]+") do
    rows[#rows + 1] = { text = line, hl = groups[line:sub(1, 1)] }
  end
end

---@param path string
---@return string
function M.path(path)
  return vim.fn.fnamemodify(path, ":~:.")
end

---@param message string
---@param level? integer
function M.notify(message, level)
  vim.notify("Turngate: " .. M.visible(message), level)
end

return M
