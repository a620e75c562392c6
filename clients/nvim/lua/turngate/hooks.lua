-- Hooks and tools written in Lua. They are kept here, and registered on every connection.
local client = require("turngate.client")
local task = require("turngate.task")

local M = {}

-- For each event, the answer that decides nothing. Observers give none.
local NO_OPINION = {
  ["agent/pre-step"] = "next",
  ["agent/request"] = "next",
  ["agent/request-error"] = "next",
  ["llm/stream"] = "next",
  ["tools/pre-execute"] = "next",
  ["tools/execute"] = "next",
  ["tools/post-execute"] = "next",
  ["tools/guard"] = "pass",
  ["agent/turn-stopping"] = "stop",
  ["tools/result"] = false,
  ["session/event"] = false,
  ["agent/status"] = false,
}
local HOOK_OPTIONS = {
  id = "id",
  tools = "tools",
  prepend = "prepend",
  subagents = "subagents",
  session_id = "sessionId",
  timeout_ms = "timeoutMs",
  on_failure = "onFailure",
}

local entries = {} -- in the order of registration: {kind = "hook" | "tool", name, params, fn}

local function find(kind, name)
  return vim.iter(entries):find(function(entry)
    return entry.kind == kind and entry.name == name
  end)
end

local function register(entry)
  client.request(entry.kind .. "/register", entry.params, function(err)
    entry.problem = err and not err.disconnected and err.message or nil
    if entry.problem then
      local text = "Turngate: the %s '%s' is not in force: %s"
      vim.notify(text:format(entry.kind, entry.name, entry.problem), vim.log.levels.ERROR)
    end
  end)
end

local function remove(entry)
  for index, each in ipairs(entries) do
    if each == entry then
      table.remove(entries, index)
      if client.lsp() and not entry.problem then
        client.request(entry.kind .. "/unregister", { id = entry.name, name = entry.name })
      end
      return
    end
  end
end

local function add(entry)
  remove(find(entry.kind, entry.name))
  table.insert(entries, entry)
  if client.lsp() then
    register(entry)
  end
  return function()
    remove(entry)
  end
end

--- Named after its place in the source, so that errors point there, and so that a restarted editor
--- takes over the hook that a turn is waiting for.
function M.default_id(fn)
  local info = debug.getinfo(fn, "S")
  local base = ("nvim %s:%d"):format(vim.fs.basename(info.short_src), info.linedefined)
  local id, count = base, 1
  while find("hook", id) do
    count = count + 1
    id = ("%s (%d)"):format(base, count)
  end
  return id
end

function M.hook(event, opts, fn)
  if NO_OPINION[event] == nil then
    local events = vim.tbl_keys(NO_OPINION)
    table.sort(events)
    error(("turngate: no event '%s'. There are: %s"):format(event, table.concat(events, ", ")), 0)
  end
  vim.validate("handler", fn, "function")
  local params = { event = event }
  for key, value in pairs(opts) do
    params[HOOK_OPTIONS[key] or error(("turngate: no hook option '%s'"):format(key), 0)] = value
  end
  params.tools = type(opts.tools) == "string" and { opts.tools } or opts.tools
  params.id = opts.id or M.default_id(fn)
  return add({ kind = "hook", name = params.id, params = params, fn = fn })
end

function M.tool(spec, fn)
  vim.validate("name", spec.name, "string")
  vim.validate("description", spec.description, "string")
  vim.validate("handler", fn, "function")
  local schema = vim.tbl_extend("keep", spec.input_schema or {}, { type = "object" })
  if schema.properties and next(schema.properties) == nil then
    schema.properties = vim.empty_dict() -- `{}` would be sent as a list
  end
  local params = {
    name = spec.name,
    description = spec.description,
    inputSchema = schema,
    timeoutMs = spec.timeout_ms,
    readsArgument = spec.reads_argument,
  }
  return add({ kind = "tool", name = spec.name, params = params, fn = fn })
end

function M.register_all()
  vim.iter(entries):each(register)
end

--- Every hook and tool, as `{kind, name, problem?}`.
function M.list()
  return entries
end

--- Runs `body(ctx)` as a task, and returns what to do if the daemon withdraws its request.
local function run(params, body, respond)
  local ctx = {
    session_id = params.sessionId,
    parent_session_id = params.parentSessionId,
    await = task.await,
  }
  local cancel = task.run(function()
    return body(ctx)
  end, respond)
  return function()
    cancel()
    if ctx.on_cancel then
      ctx.on_cancel()
    end
  end
end

--- Within a task: the result of a request, or an error.
function M.call(method, params)
  local err, result = task.await(function(done)
    client.request(method, params, done)
  end)
  return err and error(err.message, 0) or result
end

client.serve("hook/invoke", function(params, respond)
  return run(params, function(ctx)
    local hook, inner = assert(find("hook", params.id), "the hook was removed"), nil
    function ctx.next(changes)
      inner = M.call("hook/next", { key = params.key, payload = changes })
      return inner
    end
    function ctx.send_chunks(chunks)
      local lsp = assert(client.lsp()) --[[@as table]]
      lsp:notify("hook/chunks", { key = params.key, chunks = chunks })
    end
    local answer = hook.fn(params.payload, ctx)
    if answer == nil then -- after `next`, delegating again would run the inner layers twice
      return inner or { kind = NO_OPINION[params.event] }
    end
    return answer
  end, respond)
end)

client.on("hook/notify", function(params)
  local hook = find("hook", params.id)
  if hook then
    run(params, function(ctx)
      hook.fn(params.payload, ctx)
    end, function(_, failure)
      if failure then
        vim.notify(("Turngate: '%s' failed: %s"):format(hook.name, failure), vim.log.levels.ERROR)
      end
    end)
  end
end)

client.serve("tool/invoke", function(params, respond)
  return run(params, function(ctx)
    local tool = assert(find("tool", params.call.name), "the tool was removed")
    local result = tool.fn(params.call.arguments, ctx)
    return type(result) == "table" and result or { content = tostring(result or "Done.") }
  end, respond)
end)

return M
