-- A floating window that shows something to decide, with a key for each answer.
local scratch = require("turngate.ui.scratch")
local text = require("turngate.ui.text")
local transcript = require("turngate.ui.transcript")

local M = {}

local MIN_WIDTH = 38

---@alias turngate.Key [string, string?, function] The key, its label in the footer, its action.

---@class turngate.Card
---@field title string
---@field rows turngate.Row[]
---@field keys turngate.Key[]

---@param win integer
---@param card turngate.Card
local function place(win, card)
  local chat = scratch.window(vim.fn.bufnr("^turngate://chat$"))
  local width = math.min(vim.o.columns - 2, 72)
  local left, bottom = vim.o.columns - width - 2, vim.o.lines - vim.o.cmdheight - 1
  local room = math.floor(bottom / 2) - 2
  if chat then -- over the end of the transcript, clear of both the prompt and the files
    local top, column = unpack(vim.api.nvim_win_get_position(chat))
    width = math.max(vim.api.nvim_win_get_width(chat) - 2, math.min(width, MIN_WIDTH))
    left, bottom = column, top + vim.api.nvim_win_get_height(chat)
    room = bottom - top - 3
  end
  vim.api.nvim_win_set_width(win, width)
  local needed = vim.api.nvim_win_text_height(win, { end_row = math.min(#card.rows, 200) - 1 }).all
  local height = math.max(1, math.min(needed, room))
  local row = bottom - height - 2
  transcript.reserve(chat and height + 2 or 0)
  local focused = vim.api.nvim_get_current_win() == win
  if not chat and not focused and vim.fn.win_screenpos(0)[1] + vim.fn.winline() - 1 > row then
    row = 0
  end
  local footer = chat and "gr in the chat, or :Turngate review" or ":Turngate review to answer"
  footer = focused and "q close" or footer
  if needed > height then
    footer = "↓ MORE BELOW · " .. (focused and footer or ":Turngate review")
  end
  vim.api.nvim_win_set_config(win, {
    relative = "editor",
    row = row,
    col = left,
    width = width,
    height = height,
    footer = { { " " .. footer .. " ", needed > height and "WarningMsg" or "FloatFooter" } },
    footer_pos = "right",
  })
end

---Opens it without the focus.
---@param card turngate.Card
---@return integer win
function M.open(card)
  local buf = scratch.buffer()
  vim.bo[buf].bufhidden = "wipe"
  local legend = {}
  for _, key in ipairs(card.keys) do
    scratch.map(buf, "n", key[1], key[3], key[2] or "choose")
    local label, row = key[2] and ("[%s] %s"):format(key[1], key[2]), legend[#legend]
    if label and row and #row.text + #label + 2 <= MIN_WIDTH then
      row.text = row.text .. "  " .. label
    elseif label then
      table.insert(legend, { text = label, hl = "TurngateKeys" })
    end
  end
  card = vim.tbl_extend("force", card, { rows = vim.list_extend(legend, card.rows) })
  scratch.fill(buf, card.rows)
  local win = vim.api.nvim_open_win(buf, false, {
    relative = "editor",
    row = 0,
    col = 0,
    width = 40,
    height = 1,
    style = "minimal",
    border = "rounded",
    zindex = 45,
    title = " " .. text.line(card.title, 60) .. " ",
    noautocmd = true,
  })
  scratch.set(win, { wrap = true, linebreak = true, smoothscroll = true, conceallevel = 0 })
  scratch.set(win, { foldenable = false, diff = false, scrollbind = false, cursorbind = false })
  scratch.set(win, { winfixbuf = true, winbar = "" })
  place(win, card)
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = buf,
    callback = function()
      transcript.reserve(0)
    end,
  })
  vim.api.nvim_create_autocmd({ "WinEnter", "VimResized", "WinResized" }, {
    callback = function()
      if not vim.api.nvim_win_is_valid(win) then
        return true
      elseif vim.api.nvim_win_get_tabpage(win) == vim.api.nvim_get_current_tabpage() then
        place(win, card)
      end
    end,
  })
  return win
end

---@param win? integer
function M.close(win)
  if win and vim.api.nvim_win_is_valid(win) then
    if win == vim.api.nvim_get_current_win() then
      vim.cmd.stopinsert()
    end
    vim.api.nvim_win_close(win, true)
  end
end

---Asks for text. Unlike `vim.ui.input`, it can be closed when the question is withdrawn.
---@param title string
---@param initial string
---@param done fun(answer: string)
---@return integer win
function M.input(title, initial, done)
  local buf, lines = scratch.buffer(), vim.split(initial, "\n", { plain = true })
  local back = vim.api.nvim_get_current_win()
  vim.bo[buf].bufhidden = "wipe"
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  local width = math.min(70, vim.o.columns - 4)
  local win = vim.api.nvim_open_win(buf, true, {
    relative = "editor",
    row = math.floor(vim.o.lines / 3),
    col = math.floor((vim.o.columns - width) / 2),
    width = width,
    height = math.min(#lines + 1, 10),
    style = "minimal",
    border = "rounded",
    title = " " .. title .. " ",
    footer = " Enter send · Esc Esc back ",
    footer_pos = "right",
  })
  local function leave()
    M.close(win)
    vim.fn.win_gotoid(back)
  end
  scratch.map(buf, { "n", "i" }, "<CR>", function()
    local answer = table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, false), "\n")
    leave()
    done(answer)
  end, "send")
  scratch.map(buf, "n", "<Esc>", leave, "back")
  vim.cmd.startinsert({ bang = true })
  return win
end

return M
