-- The rewinds of the session in the chat, and so which of its events still stand.
local M = {}

local rewinds = {} ---@type {seq: integer, to: integer}[]

---@param seq integer
---@param to integer
function M.add(seq, to)
  table.insert(rewinds, { seq = seq, to = to })
end

---Whether no rewind has taken the event back.
---@param at integer
---@return boolean
function M.stands(at)
  local limit = math.huge
  for index = #rewinds, 1, -1 do
    local rewind = rewinds[index]
    if rewind.seq <= limit then
      if at >= rewind.seq then
        break
      end
      limit = rewind.to
    end
  end
  return at <= limit
end

function M.reset()
  rewinds = {}
end

return M
