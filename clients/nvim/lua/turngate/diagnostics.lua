-- Gets up-to-date diagnostics out of the editor's language servers, also for unopened files.
local buffers = require("turngate.buffers")
local task = require("turngate.task")

local M = {}

local PUBLISH, PULL = "textDocument/publishDiagnostics", "textDocument/diagnostic"
local POLL_MS = 10
local QUIET_MS = 150 -- some servers publish in parts, the first of them empty
local MAX_BYTES = 1024 * 1024

--- By client id: when it last published for each buffer, and whether it seems never to publish.
---@type table<integer, {last: table<integer, {tick: integer, at: integer}>, mute?: boolean}>
local heard = {}

local function servers(buf)
  return vim.tbl_filter(function(server)
    return server.name ~= "turngate" and not server:is_stopped()
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
end

local function note(server, buf)
  heard[server.id].last[buf] = { tick = vim.b[buf].changedtick, at = vim.uv.now() }
end

--- DiagnosticChanged does not say which server has spoken, so we listen at its handler.
local function listen(server)
  if heard[server.id] then
    return
  end
  heard[server.id] = { last = {} }
  local own = server.handlers[PUBLISH]
  server.handlers = vim.tbl_extend("force", server.handlers, {
    [PUBLISH] = function(err, params, ...)
      local name = vim.uri_to_fname(params.uri)
      heard[server.id].mute = false
      if vim.fn.bufloaded(name) == 1 then
        note(server, vim.fn.bufadd(name))
      end
      return (own or vim.lsp.handlers[PUBLISH])(err, params, ...)
    end,
  })
end

--- Starts to follow what the servers publish.
function M.watch()
  for _, buf in ipairs(buffers.files()) do
    for _, server in ipairs(servers(buf)) do
      listen(server)
      if server.initialized then
        note(server, buf)
      end
    end
  end
  vim.api.nvim_create_autocmd("LspAttach", {
    group = vim.api.nvim_create_augroup("turngate.diagnostics", {}),
    callback = function(event)
      vim.iter(servers(event.buf)):each(listen)
    end,
  })
end

local function entry(server, line, diagnostic)
  return {
    server = server.id,
    line = line + 1,
    message = diagnostic.message,
    severity = diagnostic.severity or vim.diagnostic.severity.ERROR,
    source = diagnostic.source,
    code = diagnostic.code and tostring(diagnostic.code),
  }
end

--- One server's report on one buffer. `is_ready` is polled, and sends the request when it can.
local function inquire(server, buf, patient)
  local inquiry, asked, pulled = { buf = buf, server = server }, false, nil
  listen(server)
  local state = heard[server.id]

  local function pull()
    asked = true
    local params = {
      textDocument = { uri = vim.uri_from_bufnr(buf) },
      identifier = vim.tbl_get(server.server_capabilities, "diagnosticProvider", "identifier"),
    }
    server:request(PULL, params, function(err, result)
      local codes = vim.lsp.protocol.ErrorCodes
      if err and (err.code == codes.ServerCancelled or err.code == codes.ContentModified) then
        asked = false
      else
        pulled = result and result.items or {}
      end
    end, buf)
  end

  function inquiry.is_ready()
    if server:is_stopped() or not vim.api.nvim_buf_is_loaded(buf) then
      return true
    elseif not server.initialized then
      return false
    elseif server:supports_method(PULL, buf) then
      if not asked then
        pull()
      end
      return pulled ~= nil
    end
    local last = state.last[buf]
    local is_current = last and last.tick == vim.b[buf].changedtick
    return not patient or state.mute or is_current and vim.uv.now() - last.at >= QUIET_MS
  end

  --- What the server says, or nil if it has said nothing about this buffer.
  function inquiry.report()
    if patient and server.initialized and not asked and state.mute == nil then
      state.mute = next(state.last) == nil or nil
    end
    if not (pulled or not asked and state.last[buf]) then
      return nil
    end
    local found = vim.tbl_map(function(item)
      return entry(server, item.range.start.line, item)
    end, pulled or {})
    local pushed = { namespace = vim.lsp.diagnostic.get_namespace(server.id, false) }
    local published = vim.api.nvim_buf_is_valid(buf) and vim.diagnostic.get(buf, pushed) or {}
    for _, item in ipairs(published) do
      table.insert(found, entry(server, item.lnum, item))
    end
    return found
  end

  return inquiry
end

--- Within a task: asks about each buffer, and waits at most `wait_ms` for the answers.
--- `wanted[buf]` is true to wait for servers that only publish, and false to take their last word.
---@param wanted table<integer, boolean>
---@return table<integer, {items: table[], servers: table<integer, true>, late: boolean}> reports
--- for the buffers that have a server: what was said, who said it, and whether the time ran out
function M.collect(wanted, wait_ms)
  local inquiries, deadline = {}, vim.uv.now() + wait_ms
  for buf, patient in pairs(wanted) do
    for _, server in ipairs(servers(buf)) do
      table.insert(inquiries, inquire(server, buf, patient))
    end
  end
  local waiting = inquiries
  while true do
    waiting = vim.tbl_filter(function(inquiry)
      return not inquiry.is_ready()
    end, waiting)
    if #waiting == 0 or vim.uv.now() >= deadline then
      break
    end
    task.sleep(POLL_MS)
  end
  local reports = {}
  for _, inquiry in ipairs(inquiries) do
    local report = reports[inquiry.buf] or { items = {}, servers = {}, late = false }
    local items = inquiry.report()
    vim.list_extend(report.items, items or {})
    report.servers[inquiry.server.id] = items and true
    report.late = report.late or not items and vim.list_contains(waiting, inquiry)
    reports[inquiry.buf] = report
  end
  return reports
end

local borrowed = {} -- the buffers that we loaded

--- Within a task: the buffer of a file, loaded out of sight if it is not open.
---@return integer? buf nil if there is no such file, or it is too large
function M.buffer(path)
  for _, buf in ipairs(buffers.files()) do
    if buffers.path(buf) == path then
      return buf
    end
  end
  local stat = vim.uv.fs_stat(path)
  if not stat or stat.type ~= "file" or stat.size > MAX_BYTES then
    return nil
  end
  local was_known, buf = vim.fn.bufexists(path) == 1, vim.fn.bufadd(path)
  vim.bo[buf].swapfile = false -- another editor's swap file would raise a prompt
  vim.api.nvim_create_autocmd("BufWinEnter", {
    buffer = buf,
    callback = function()
      -- Loading also enters a window, though not one that is still there afterwards.
      vim.schedule(function()
        if borrowed[buf] and #vim.fn.win_findbuf(buf) > 0 then
          borrowed[buf], vim.bo[buf].swapfile = nil, vim.go.swapfile
        end
      end)
    end,
  })
  borrowed[buf] = was_known and "bunload" or "bwipeout"
  pcall(vim.fn.bufload, buf)
  task.sleep(1) -- a server whose `root_dir` is a function attaches a moment later
  return buffers.is_file(buf) and buf or nil
end

--- Closes the buffers that we loaded, unless the user has taken them up.
function M.release()
  for buf, close in pairs(borrowed) do
    if vim.api.nvim_buf_is_valid(buf) then
      if not vim.bo[buf].modified and #vim.fn.win_findbuf(buf) == 0 then
        vim.cmd(("silent! %s %d"):format(vim.bo[buf].buflisted and "bunload" or close, buf))
      end
      if vim.api.nvim_buf_is_valid(buf) then
        vim.bo[buf].swapfile = vim.go.swapfile
      end
    end
  end
  borrowed = {}
end

--- The `diagnostics` tool. The daemon has resolved the path, and judged it as a read.
function M.describe(path, wait_ms)
  buffers.reload()
  local buf = M.buffer(path)
  if not buf then
    return { content = path .. " is not a file of at most 1 MiB.", isError = true }
  end
  local report = M.collect({ [buf] = true }, wait_ms)[buf]
  if not report then
    return "No language server in the editor covers this file, so nothing was checked."
  end
  table.sort(report.items, function(a, b)
    return a.severity < b.severity or a.severity == b.severity and a.line < b.line
  end)
  local lines = vim.tbl_map(function(item)
    local severity = tostring(vim.diagnostic.severity[item.severity]):lower()
    local code = item.code and (" [%s]"):format(item.code) or ""
    return ("line %d: %s: %s%s"):format(item.line, severity, item.message, code)
  end, report.items)
  if report.late or next(report.servers) == nil then
    table.insert(lines, ("A language server did not report within %d ms."):format(wait_ms))
  end
  return #lines > 0 and table.concat(lines, "\n") or "The language servers report no problems."
end

return M
