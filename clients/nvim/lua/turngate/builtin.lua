-- The hooks and the tool that the plugin brings: reloading buffers, and the diagnostics gate.
local buffers = require("turngate.buffers")
local client = require("turngate.client")
local config = require("turngate.config")
local diagnostics = require("turngate.diagnostics")
local gate = require("turngate.gate")
local hooks = require("turngate.hooks")
local task = require("turngate.task")

local M = {}

local LOADING_MS = 5000 -- what a hook may take besides its wait for the language servers

local installed = false
local workspaces = {} -- by session

--- None of these is missed when the editor closes, so none can stop a turn.
local function hook(name, event, opts, fn)
  local id = ("%s (nvim %d)"):format(name, vim.uv.os_getpid())
  hooks.hook(event, vim.tbl_extend("error", opts, { id = id, on_failure = "skip" }), fn)
end

local function resolve(path, ctx)
  if not path:find("^[/~]") then
    local workspace = workspaces[ctx.parent_session_id or ctx.session_id] or client.root()
    path = vim.fs.joinpath(workspace, path)
  end
  return vim.fn.resolve(vim.fs.normalize(path, { expand_env = false }))
end

local function follow_turns()
  local busy = {}
  local function begin_turn(session_id)
    task.run(function()
      gate.begin_turn(session_id)
    end, function(_, failure)
      if failure then
        vim.notify("Turngate: " .. failure, vim.log.levels.ERROR)
      end
    end)
  end
  client.on("session/changed", function(row)
    local id, was_busy = row.sessionId, busy[row.sessionId]
    workspaces[id], busy[id] = row.cwd, row.status ~= "idle" or nil
    if busy[id] and not was_busy then
      begin_turn(id)
    elseif was_busy and not busy[id] then
      gate.end_turn(id)
    end
  end)
  -- A queued turn follows with no change of status.
  client.on("session/event", function(params)
    if params.event.type == "turn/start" and busy[params.sessionId] then
      begin_turn(params.sessionId)
    end
  end)
  client.on_disconnect(function()
    vim.iter(vim.tbl_keys(busy)):each(gate.end_turn)
    busy = {}
  end)
end

local function install_gate()
  local timeout_ms = config.options.diagnostics.wait_ms + LOADING_MS
  diagnostics.watch()
  follow_turns()
  -- `tools/execute` comes after the rules and the approval, so no forbidden file is opened.
  local file_tools = { tools = { "write", "edit" }, timeout_ms = timeout_ms }
  hook("diagnostics baseline", "tools/execute", file_tools, function(call, ctx)
    gate.before_change(resolve(call.arguments.file_path, ctx), ctx)
  end)
  hook("diagnostics gate", "agent/turn-stopping", { timeout_ms = timeout_ms }, function(turn, ctx)
    return gate.judge(turn, ctx.session_id, workspaces[ctx.session_id] or client.root())
  end)
  hooks.tool({
    name = "diagnostics",
    description = "Get the errors and warnings of one file from the editor's language servers.",
    input_schema = { properties = { file_path = { type = "string" } }, required = { "file_path" } },
    reads_argument = "file_path",
    timeout_ms = timeout_ms,
  }, function(arguments)
    return diagnostics.describe(arguments.file_path, config.options.diagnostics.wait_ms)
  end)
end

function M.install()
  if installed then
    return
  end
  installed = true
  hook("reload after tools", "tools/result", {}, buffers.reload)
  hook("reload after turns", "agent/status", {}, buffers.reload)
  if config.options.diagnostics.enabled then
    install_gate()
  end
end

return M
