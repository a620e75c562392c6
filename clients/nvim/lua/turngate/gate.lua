-- The diagnostics gate: a turn does not end while there are errors that it introduced.
local buffers = require("turngate.buffers")
local config = require("turngate.config")
local diagnostics = require("turngate.diagnostics")
local hooks = require("turngate.hooks")

local M = {}

local ERROR = vim.diagnostic.severity.ERROR
local MAX_FILES = 100

--- By session: `before` has the report on each file before the turn changed it, `ticks` the state
--- of the buffers that were open, and `touched` the files that a file tool has changed.
local turns = {}
local parents = {}

local function turn_of(session_id)
  while parents[session_id] do
    session_id = parents[session_id]
  end
  turns[session_id] = turns[session_id] or { before = {}, ticks = {}, touched = {} }
  return turns[session_id]
end

local function collect(wanted)
  return diagnostics.collect(wanted, config.options.diagnostics.wait_ms)
end

local function errors(report)
  local found = {}
  for _, item in ipairs(report.items) do
    if item.severity == ERROR then
      local wire = { line = item.line, message = item.message, source = item.source }
      wire.code = item.code
      table.insert(found, wire)
    end
  end
  return found
end

--- Within a task: notes the errors of the open buffers.
function M.begin_turn(session_id)
  turns[session_id] = nil
  buffers.reload()
  local turn, wanted, paths = turn_of(session_id), {}, {}
  for _, buf in ipairs(buffers.files()) do
    wanted[buf], paths[buf], turn.ticks[buf] = false, buffers.path(buf), vim.b[buf].changedtick
  end
  for buf, report in pairs(collect(wanted)) do
    local unchanged = buffers.is_file(buf) and vim.b[buf].changedtick == turn.ticks[buf]
    if unchanged and not turn.touched[paths[buf]] then
      turn.before[paths[buf]] = report
    end
  end
end

function M.end_turn(session_id)
  turns[session_id], parents[session_id] = nil, nil
  if next(turns) == nil then
    diagnostics.release()
  end
end

--- Within a task: notes the errors of a file that a tool is about to change.
function M.before_change(path, ctx)
  parents[ctx.session_id] = ctx.parent_session_id
  local turn = turn_of(ctx.session_id)
  if turn.touched[path] then
    return
  end
  turn.touched[path] = true
  buffers.reload()
  local buf = diagnostics.buffer(path)
  local known = turn.before[path] and not turn.before[path].late
  -- A user who has typed since the turn began may have made errors of their own.
  if buf and not (known and vim.b[buf].changedtick == turn.ticks[buf]) then
    turn.before[path] = collect({ [buf] = true })[buf]
  end
end

--- The file's earlier errors, if every server that complains now had reported on it then.
local function baseline(earlier, report)
  for _, item in ipairs(report.items) do
    if not (earlier and earlier.servers[item.server]) and item.severity == ERROR then
      return nil
    end
  end
  return errors(earlier)
end

--- The changed files, and the open ones that a change elsewhere may have broken.
local function buffers_to_check(turn, changed_files, workspace)
  local wanted = {}
  for buf, tick in pairs(turn.ticks) do
    local path = buffers.is_file(buf) and vim.b[buf].changedtick == tick and buffers.path(buf)
    if path and turn.before[path] and vim.fs.relpath(workspace, path) then
      wanted[buf] = false
    end
  end
  for _, path in ipairs(vim.list_slice(changed_files, 1, MAX_FILES)) do
    local buf = diagnostics.buffer(path)
    if buf then
      wanted[buf] = true
    end
  end
  return wanted
end

local function warn_of_silence(paths)
  if #paths > 0 then
    local text = "Turngate: a language server gave no diagnostics in time for %s"
    vim.notify(text:format(table.concat(paths, ", ")), vim.log.levels.WARN)
  end
end

--- The handler of `agent/turn-stopping`.
function M.judge(stopping, session_id, workspace)
  if #stopping.changedFiles == 0 then
    return nil
  end
  buffers.reload()
  local turn = turn_of(session_id)
  local wanted = buffers_to_check(turn, stopping.changedFiles, workspace)
  local before, after, silent = vim.empty_dict(), {}, {}
  for buf, report in pairs(collect(wanted)) do
    local path, found = buffers.is_file(buf) and buffers.path(buf), errors(report)
    if path and wanted[buf] and report.late then
      table.insert(silent, vim.fn.fnamemodify(path, ":."))
    end
    if path and #found > 0 then
      -- Without a baseline, the daemon goes by the lines and names that the turn changed.
      after[path], before[path] = found, baseline(turn.before[path], report)
    end
  end
  warn_of_silence(silent)
  if next(after) == nil then
    return nil
  end
  local params = { sessionId = session_id, before = before, after = after }
  local message = hooks.call("diagnostics/introduced", params).message
  -- There is no message once the daemon has given up on these errors, and said so.
  return message and { kind = "continue", message = message }
end

return M
