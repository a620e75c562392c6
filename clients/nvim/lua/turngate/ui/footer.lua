-- The end of the chat: the to-do list, and the input that is still waiting.
local blocks = require("turngate.ui.blocks")
local document = require("turngate.ui.document")
local rewinds = require("turngate.ui.rewinds")
local text = require("turngate.ui.text")

local M = { reserved = 0 }

---@alias turngate.Waiting {turn?: integer, label: string, text: string, steer?: boolean}

local waiting = {} ---@type turngate.Waiting[]
local todo_lists = {} ---@type {seq: integer, todos: table[]}[]

---@param entry turngate.Waiting
function M.wait(entry)
  table.insert(waiting, entry)
end

---@param matches fun(entry: table): boolean
function M.stop_waiting(matches)
  for index, entry in ipairs(waiting) do
    if matches(entry) then
      table.remove(waiting, index)
      return
    end
  end
end

---@param seq integer
---@param todos table[]
function M.set_todos(seq, todos)
  table.insert(todo_lists, { seq = seq, todos = todos })
end

function document.footer.draw(footer)
  footer.rows = {}
  local list = vim.iter(todo_lists):rfind(function(entry)
    return rewinds.stands(entry.seq)
  end)
  if list and list.todos[1] then
    blocks.add_todos(footer.rows, list.todos)
  end
  for index, entry in ipairs(waiting) do
    local line = ("%s… %s: "):format(index == 1 and "\n" or "", entry.label)
    text.add(footer.rows, line .. text.line(entry.text, 80), "TurngateMuted")
  end
  for _ = 2, M.reserved do
    table.insert(footer.rows, { text = "" })
  end
end

function M.reset()
  waiting, todo_lists = {}, {}
end

return M
