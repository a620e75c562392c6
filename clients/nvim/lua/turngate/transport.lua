-- JSON-RPC with a child process, one message a line, in the shape that `vim.lsp` takes as `cmd`.
-- Neovim's own transport handles all that waits in the pipe before it looks at the keyboard.
local M = {}

local BATCH = 100 -- messages, between two looks at the keyboard
local CODES = vim.lsp.protocol.ErrorCodes

--- `put(chunk)` only stores. `take()` gives the next whole line, if there is one.
function M.lines()
  local chunks, first, last, from, parts = {}, 1, 0, 1, {}
  local function put(chunk)
    last = last + 1
    chunks[last] = chunk
  end
  local function take()
    while first <= last do
      local chunk = chunks[first]
      local newline = chunk:find("\n", from, true)
      parts[#parts + 1] = chunk:sub(from, newline and newline - 1)
      if newline then
        local line = table.concat(parts)
        from, parts = newline + 1, {}
        return line
      end
      chunks[first], first, from = nil, first + 1, 1
    end
  end
  return put, take
end

---@param cmd string[]
---@param dispatchers vim.lsp.rpc.Dispatchers
---@param on_exit fun(result: vim.SystemCompleted) Called after the last message was handled.
---@return vim.lsp.rpc.PublicClient
function M.start(cmd, dispatchers, on_exit)
  local put, take = M.lines()
  local process, exit ---@type vim.SystemObj, vim.SystemCompleted?
  local awaited, last_id, reading = {}, 0, false

  local function send(message)
    if process:is_closing() then
      return false
    end
    message.jsonrpc = "2.0"
    process:write(vim.json.encode(message) .. "\n")
    return true
  end

  -- In a coroutine, so that the handler can wait.
  local function serve(request)
    local ok, result, err = pcall(dispatchers.server_request, request.method, request.params)
    if not ok then
      result, err = nil, { code = CODES.InternalError, message = tostring(result) }
    end
    send({ id = request.id, result = result, error = err })
  end

  local function handle(line)
    local message = vim.json.decode(line)
    if message.method and message.id then
      coroutine.wrap(serve)(message)
    elseif message.method then
      dispatchers.notification(message.method, message.params)
    elseif awaited[message.id] then
      local reply = awaited[message.id]
      awaited[message.id] = nil
      reply(message.error, message.result ~= vim.NIL and message.result or nil)
    end
  end

  -- Each message is scheduled by itself, so a handler that fails or waits holds up no other.
  local function read()
    for _ = 1, BATCH do
      local line = take()
      if not line then
        reading = false
        if exit then
          dispatchers.on_exit(exit.code, exit.signal)
          vim.schedule_wrap(on_exit)(exit)
        end
        return
      end
      vim.schedule(function()
        handle(line)
      end)
    end
    vim.schedule(function()
      vim.defer_fn(read, 1)
    end)
  end

  local function wake()
    if not reading then
      reading = true
      vim.schedule(read)
    end
  end

  local function on_stdout(_, chunk)
    if chunk then
      put(chunk)
      wake()
    end
  end

  process = vim.system(cmd, { stdin = true, stdout = on_stdout, detach = true }, function(result)
    exit = result
    wake()
  end)

  return {
    request = function(method, params, callback, on_reply)
      local id = last_id + 1
      last_id = id
      if not send({ id = id, method = method, params = params }) then
        return false
      end
      awaited[id] = function(err, result)
        if on_reply then
          on_reply(id)
        end
        if not (err and err.code == CODES.RequestCancelled) then
          callback(err, result, id)
        end
      end
      return true, id
    end,
    notify = function(method, params)
      return send({ method = method, params = params })
    end,
    is_closing = function()
      return process:is_closing()
    end,
    terminate = function()
      process:kill("sigterm")
    end,
  }
end

return M
