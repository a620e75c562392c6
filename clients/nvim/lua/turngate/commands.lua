-- `:Turngate` and its completion.
local approvals = require("turngate.approvals")
local chat = require("turngate.ui.chat")
local context = require("turngate.context")
local history = require("turngate.history")
local prompt = require("turngate.ui.prompt")
local session = require("turngate.session")
local settings = require("turngate.settings")
local text = require("turngate.ui.text")

local M = {}

---@alias turngate.Range [integer, integer]

---Sends `words` with `quoted`; with no words, leaves `quoted` in the prompt to be added to.
---@param send fun(input: string, failed: fun())
---@param words string
---@param quoted? string
local function compose(send, words, quoted)
  if words == "" then
    if quoted then
      prompt.append(quoted)
    end
    return chat.focus()
  end
  local input = quoted and words .. "\n\n" .. quoted or words
  chat.open()
  send(input, function()
    prompt.append(input)
  end)
end

---@type table<string, fun(argument: string, range?: turngate.Range)>
local commands = {
  toggle = chat.toggle,
  cancel = session.cancel,
  review = approvals.review,
  sessions = history.pick,
  resume = history.resume,
  fork = history.fork,
  changes = history.changes,
  rewind = history.rewind,
  compact = history.compact,
  model = settings.model,
  preset = settings.preset,
}

function commands.ask(words, range)
  compose(session.send, words, range and context.lines(range[1], range[2]))
end

function commands.queue(words, range)
  compose(session.queue, words, range and context.lines(range[1], range[2]))
end

function commands.add(_, range)
  local is_file = vim.bo.buftype == "" and vim.api.nvim_buf_get_name(0) ~= ""
  range = range or not is_file and { 1, vim.fn.line("$") } or nil
  compose(session.send, "", range and context.lines(range[1], range[2]) or context.file())
end

function commands.diagnostics(words, range)
  local list = context.diagnostics(unpack(range or { 1, vim.fn.line("$") }))
  if not list then
    return text.notify("There are no diagnostics here.")
  end
  compose(session.send, words, list)
end

function commands.new(words, range)
  session.switch(nil)
  commands.ask(words, range)
end

function commands.trust()
  settings.offer_trust(true)
end

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, argument = call.args:match("^%s*(%S*)%s*(.-)%s*$")
  local range = call.range > 0 and { call.line1, call.line2 } or nil
  local command = commands[name == "" and (range and "add" or "toggle") or name]
  if not command then
    local message = ("There is no command %q. To send a prompt, use :Turngate ask."):format(name)
    return text.notify(message, vim.log.levels.ERROR)
  end
  command(argument, range)
end

---@param lead string
---@param line string
---@return string[]
function M.complete(lead, line)
  local name = line:match("Tu%a*%s+(%S+)%s")
  if name and vim.startswith(lead, "@") then
    return vim.tbl_map(function(path)
      return "@" .. path
    end, vim.fn.getcompletion(lead:sub(2), "file"))
  end
  local choices = { preset = settings.presets, rewind = { "undo" } }
  local all = name and (choices[name] or {}) or vim.fn.sort(vim.tbl_keys(commands))
  return vim.tbl_filter(function(choice)
    return vim.startswith(choice, lead)
  end, all)
end

---Runs one of the daemon's code actions in the chat.
---@param command lsp.Command
function M.code_action(command)
  local argument = command.arguments[1] --[[@as {input: string|table[], cwd: string}]]
  local function run()
    chat.open()
    session.queue(argument.input)
  end
  if session.current and vim.fs.relpath(session.current.info.cwd, argument.cwd) then
    return run()
  end
  session.call("session/new", { cwd = argument.cwd }, function(info)
    session.switch(info)
    run()
  end)
end

return M
