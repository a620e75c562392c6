-- The one connection to the shared daemon: `turngate attach`, run as a language server.
local config = require("turngate.config")

local M = {}

local RESTART_DELAYS_MS = { 100, 500, 2000, 5000 }
local STABLE_MS = 30000 -- a connection that lasted this long has all its restarts again
local INTERNAL_ERROR = vim.lsp.protocol.ErrorCodes.InternalError
local WITHDRAWN = { code = vim.lsp.protocol.ErrorCodes.RequestCancelled, message = "withdrawn" }

local lsp ---@type vim.lsp.Client? set while it is initialized
local running, connected_at, restarts = false, 0, 0
local handlers, listeners = {}, {}
local connect_listeners, disconnect_listeners = {}, {}
local queued, unanswered, served = {}, {}, {}

--- Why there is no connection, if the last attempt failed.
---@type string?
M.problem = nil

--- One listener's error must not keep the others from running.
local function safely(fn, ...)
  local ok, err = xpcall(fn, debug.traceback, ...)
  if not ok then
    vim.notify("Turngate: " .. tostring(err), vim.log.levels.ERROR)
  end
end

local function call_each(functions, ...)
  for _, fn in ipairs(functions) do
    safely(fn, ...)
  end
end

local function fail_all(requests, message)
  for _, request in ipairs(requests) do
    safely(request.callback, { code = INTERNAL_ERROR, message = message, disconnected = true })
  end
end

local function send(client, request)
  unanswered[request] = true -- if the process has just died, its exit fails the request
  client:request(request.method, request.params, function(err, result)
    if unanswered[request] then
      unanswered[request] = nil
      safely(request.callback, err, result)
    end
  end)
end

local function give_up(problem)
  local requests = queued
  running, queued, restarts, M.problem = false, {}, 0, problem
  if #requests == 0 then -- else their callers say it
    vim.notify("Turngate: " .. problem, vim.log.levels.ERROR)
  end
  fail_all(requests, problem)
end

local function disconnect()
  local requests = vim.tbl_keys(unanswered)
  lsp, unanswered = nil, {}
  for _, withdraw in ipairs(vim.tbl_values(served)) do
    withdraw("disconnected")
  end
  fail_all(requests, "The connection to the daemon was lost.")
  call_each(disconnect_listeners)
end

---@param exit vim.SystemCompleted
local function on_exit(exit)
  if vim.v.exiting ~= vim.NIL then
    return
  end
  local code, signal, was_connected = exit.code, exit.signal, lsp ~= nil
  local was_stopped = was_connected and (code == 0 and signal == 0 or signal == 15)
  if was_connected then
    restarts = vim.uv.now() - connected_at > STABLE_MS and 0 or restarts
    disconnect()
    if was_stopped then
      running = false
      return #queued > 0 and M.start() or nil
    end
  elseif code == 2 or restarts == 0 then
    local said = vim.trim(exit.stderr or ""):gsub("^turngate: ", "")
    return give_up(said ~= "" and said or ("`turngate attach` exited with status %d."):format(code))
  end
  restarts = restarts + 1
  if restarts > #RESTART_DELAYS_MS then
    return give_up("The daemon keeps stopping. `turngate daemon status` names its log.")
  end
  vim.defer_fn(function()
    running = false
    M.start()
  end, RESTART_DELAYS_MS[restarts])
end

local function on_init(client)
  local requests = queued
  safely(require("turngate.builtin").install)
  lsp, connected_at, queued, M.problem = client, vim.uv.now(), {}, nil
  -- Requests start in the order they were sent, so no turn of ours runs without our hooks.
  safely(require("turngate.hooks").register_all)
  safely(require("turngate.buffers").attach_all, client)
  call_each(connect_listeners)
  for _, request in ipairs(requests) do
    send(client, request)
  end
end

local function connect(cmd, dispatchers)
  local rpc = require("turngate.transport").start(cmd, dispatchers, on_exit)
  local request = rpc.request
  function rpc.request(method, params, ...)
    if method == "textDocument/codeAction" then
      params = require("turngate.context").with_diagnostics(params --[[@as lsp.CodeActionParams]])
    end
    return request(method, params, ...)
  end
  return rpc
end

--- The workspace: Neovim's global directory, with links resolved.
---@return string
function M.root()
  local cwd = vim.fn.getcwd(-1, -1)
  return vim.uv.fs_realpath(cwd) or cwd
end

--- The language client, while there is a connection.
---@return vim.lsp.Client?
function M.lsp()
  return lsp
end

--- Connects, unless that is done or under way.
function M.start()
  if running then
    return
  end
  running = true
  local attach = { config.options.cmd, "attach", "--framing", "lines", config.options.args }
  local cmd = vim.iter(attach):flatten():totable()
  if vim.fn.executable(cmd[1]) == 0 then
    local advice = "Install Turngate, or give its path as `cmd` in setup()."
    return vim.schedule(function()
      give_up(("The program `%s` was not found. %s"):format(cmd[1], advice))
    end)
  end
  local id = vim.lsp.start({
    name = "turngate",
    cmd = function(dispatchers)
      return connect(cmd, dispatchers)
    end,
    root_dir = M.root(),
    capabilities = vim.tbl_deep_extend("force", vim.lsp.protocol.make_client_capabilities(), {
      experimental = { turngate = { approvals = true, coverWorkspace = true } },
    }),
    handlers = handlers,
    on_init = on_init,
  }, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  if not id then
    vim.schedule(function()
      give_up(("`%s` could not be started."):format(cmd[1]))
    end)
  end
end

local function report_error(err)
  if err then
    vim.notify("Turngate: " .. err.message, vim.log.levels.ERROR)
  end
end

--- Connects if need be. `callback` is called once, also if the daemon dies (`err.disconnected`).
--- Without one, an error is shown.
---@param method string
---@param params? table
---@param callback? fun(err: {code: integer, message: string, disconnected?: true}?, result: any)
function M.request(method, params, callback)
  local request = {
    method = method,
    params = params and next(params) and params or vim.empty_dict(),
    callback = callback or report_error,
  }
  if lsp then
    send(lsp, request)
  else
    table.insert(queued, request)
    M.start()
  end
end

--- Listens to a notification.
---@param method string
---@param fn fun(params: any)
function M.on(method, fn)
  listeners[method] = listeners[method] or {}
  table.insert(listeners[method], fn)
  handlers[method] = function(_, params)
    call_each(listeners[method], params)
  end
end

--- Answers the daemon's requests of one method. Only the first `respond` counts. The function that
--- `fn` returns is called if the request is withdrawn, or the connection lost, before that.
---@param method string
---@param fn fun(params: any, respond: fun(result: any, failure?: string)): fun(outcome?: string)?
function M.serve(method, fn)
  handlers[method] = function(_, params)
    -- Each request runs in a coroutine, and what that returns is sent.
    local thread = coroutine.running()
    local key, on_withdraw, done = params.key, nil, false

    local function finish(result, err)
      if not done then
        done, served[key] = true, nil
        vim.schedule(function()
          coroutine.resume(thread, result, err)
        end)
      end
    end

    local function respond(result, failure)
      local encodable, why = pcall(vim.json.encode, result)
      if failure or not encodable then
        return finish(nil, { code = INTERNAL_ERROR, message = tostring(failure or why) })
      end
      finish(result == nil and vim.NIL or result)
    end

    served[key] = function(outcome)
      finish(nil, WITHDRAWN)
      if type(on_withdraw) == "function" then
        safely(on_withdraw, outcome)
      end
    end
    local ok, returned = pcall(fn, params, respond)
    if ok then
      on_withdraw = returned
    else
      respond(nil, returned)
      report_error({ message = tostring(returned) })
    end
    return coroutine.yield()
  end
end

--- `fn` runs after every later connect, once the hooks are registered and before queued requests.
function M.on_connect(fn)
  table.insert(connect_listeners, fn)
end

function M.on_disconnect(fn)
  table.insert(disconnect_listeners, fn)
end

M.on("request/withdraw", function(params)
  if served[params.key] then
    served[params.key](params.outcome)
  end
end)

return M
