-- The chat split: the transcript, with the prompt below it.
local config = require("turngate.config")
local document = require("turngate.ui.document")
local prompt = require("turngate.ui.prompt")
local scratch = require("turngate.ui.scratch")
local session = require("turngate.session")
local text = require("turngate.ui.text")
local transcript = require("turngate.ui.transcript")

local M = {}

local PLAIN = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = "",
  colorcolumn = "",
  foldenable = false,
  cursorline = false,
  spell = false,
  list = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  scrolloff = 0,
  winfixwidth = true,
  winfixbuf = true,
  fillchars = "eob: ",
}

---@return string
function M.title()
  local title = session.current and session.current.info.title or ""
  return text.bar(title ~= "" and title or "Turngate")
end

---@return string
function M.hint()
  if require("turngate.approvals").count() > 0 then
    local keys = vim.fn.mode() == "i" and "Esc gr" or "gr"
    return "%#WarningMsg#" .. keys .. " answer the request%*  ^C cancel"
  elseif session.current and session.current.info.status ~= "idle" then
    return "^S steer  ^Q queue  ^C cancel"
  end
  return "^S send  @ file  g? help"
end

local function toggle_fold()
  local block = document.block_at(vim.fn.line("."))
  if block and block.open ~= nil then
    block.open = not block.open
    vim.api.nvim_win_set_cursor(0, { block.first + 1, 0 })
    document.touch(block)
    transcript.refresh(0)
  end
end

---Goes to a window that is for files.
function M.leave()
  local windows = { vim.api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  for _, win in ipairs(vim.list_extend(windows, vim.api.nvim_tabpage_list_wins(0))) do
    if win ~= 0 and vim.bo[vim.api.nvim_win_get_buf(win)].buftype == "" then
      return vim.api.nvim_set_current_win(win)
    end
  end
  vim.cmd("topleft vnew")
end

local function open_file()
  local block = document.block_at(vim.fn.line("."))
  local path = block and block.path or vim.fn.expand("<cfile>")
  if vim.fn.filereadable(path) == 1 then
    M.leave()
    vim.cmd.edit({ path, magic = { file = false, bar = false } })
  end
end

---@param buf integer
---@param filetype string
local function prepare(buf, filetype)
  if vim.bo[buf].filetype == filetype then
    return
  end
  scratch.map(buf, "n", "q", M.close, "close the chat")
  scratch.map(buf, "n", "<C-c>", session.cancel, "cancel")
  scratch.map(buf, "n", "gr", require("turngate.approvals").review, "answer the request")
  scratch.map(buf, "n", "g?", function()
    vim.cmd.help("turngate-keys")
  end, "help")
  if filetype == "turngate" then
    for _, key in ipairs({ "<CR>", "<Tab>", "za" }) do
      scratch.map(buf, "n", key, toggle_fold, "open or close")
    end
    scratch.map(buf, "n", "gf", open_file, "open the file")
    scratch.map(buf, "n", "i", M.focus, "write a prompt")
  end
  vim.bo[buf].filetype = filetype
end

---Opens the split, and leaves the cursor where it is.
function M.open()
  local win = scratch.window(document.buffer())
  if not win then
    local options = config.options.chat
    local width = options.width < 1 and math.floor(vim.o.columns * options.width) or options.width
    local place = { split = options.side, win = -1, width = width }
    win = vim.api.nvim_open_win(document.buffer(), false, place)
    scratch.set(win, PLAIN)
    scratch.set(win, {
      conceallevel = 2,
      concealcursor = "nc",
      winbar = " %{%v:lua.require'turngate.ui.chat'.title()%}%<",
      statusline = " %{%v:lua.require'turngate.session'.statusline()%}",
    })
    vim.api.nvim_win_set_cursor(win, { vim.api.nvim_buf_line_count(document.buffer()), 0 })
    prepare(document.buffer(), "turngate")
    transcript.refresh(0)
  end
  if not scratch.window(prompt.buffer()) then
    local place = { split = "below", win = win, height = 5 }
    local below = vim.api.nvim_open_win(prompt.buffer(), false, place)
    local hint = " %{%v:lua.require'turngate.ui.chat'.hint()%}"
    scratch.set(below, PLAIN)
    scratch.set(below, { winfixheight = true, conceallevel = 0, winbar = "", statusline = hint })
    if vim.o.laststatus == 3 or vim.o.laststatus == 0 then -- the chat has no status line
      local status = " %{%v:lua.require'turngate.session'.statusline()%}"
      scratch.set(below, { winbar = status })
    end
    prepare(prompt.buffer(), "turngate-prompt")
  end
  session.ensure()
end

---Opens the split, ready for typing.
function M.focus()
  M.open()
  vim.api.nvim_set_current_win(assert(scratch.window(prompt.buffer())))
  vim.api.nvim_win_set_cursor(0, { vim.fn.line("$"), 0 })
  vim.cmd.startinsert({ bang = true })
end

function M.close()
  M.leave()
  for _, buf in ipairs({ prompt.buffer(), document.buffer() }) do
    local win = scratch.window(buf)
    if win then
      vim.api.nvim_win_close(win, true)
    end
  end
end

function M.toggle()
  if scratch.window(document.buffer()) then
    M.close()
  else
    M.focus()
  end
end

-- A change of height can scroll the transcript's last line to the top.
vim.api.nvim_create_autocmd("WinResized", {
  group = vim.api.nvim_create_augroup("turngate.chat", {}),
  callback = function()
    transcript.refresh(0)
  end,
})

return M
