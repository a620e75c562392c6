-- The session that the chat shows: following its events, and sending it input.
local client = require("turngate.client")
local text = require("turngate.ui.text")
local transcript = require("turngate.ui.transcript")

local M = {}

local PAGE = 200 -- events; Neovim decodes a reply in one go
local NO_MODEL = "No model is set. Choose one with :Turngate model, or see :help turngate-model."

---@class turngate.Session
---@field id string
---@field seq integer The last event that was seen.
---@field info table As the daemon describes it.
---@field told table<string, true> Notices that were shown.
---@field live? boolean Whether it has caught up.
---@field fill? number How much of the context is used, from 0 to 1.

---@type turngate.Session?
M.current = nil

local starting ---@type function[]? Who waits for the session that is being made.
local presets = {} ---@type table<string, string> By session. The daemon forgets them at a restart.

local function changed()
  vim.api.nvim_exec_autocmds("User", { pattern = "TurngateStatus", modeline = false })
  vim.cmd.redrawstatus({ bang = true })
end

---A request whose failure the user is told of.
---@param method string
---@param params table
---@param done? fun(result: table)
---@param failed? fun()
function M.call(method, params, done, failed)
  client.request(method, params, function(err, result)
    if err then
      text.notify(err.message, vim.log.levels.ERROR)
      if failed then
        failed()
      end
    elseif done then
      done(result)
    end
  end)
end

---@param session turngate.Session
---@param info table
local function describe(session, info)
  if session ~= M.current then
    return
  end
  session.info = info
  for _, notice in
    ipairs(vim.list_extend(info.notices or {}, { not info.model and NO_MODEL or nil }))
  do
    if not session.told[notice] then
      session.told[notice] = true
      transcript.push({ type = "local/notice", data = { message = notice } })
    end
  end
  changed()
end

---@param session turngate.Session
---@param event table
local function receive(session, event)
  if event.seq ~= session.seq + 1 then
    return -- seen already, or still to come in a page
  end
  session.seq = event.seq
  local usage, window = event.data.usage, event.data.contextWindow
  if usage and window then
    session.fill = ((usage.inputTokens or 0) + (usage.outputTokens or 0)) / window
  elseif event.type == "session/compacted" or event.type == "session/rewound" then
    session.fill = nil
  end
  transcript.push(event)
  if session.live and event.type == "session/rewound" then
    require("turngate.buffers").reload()
  elseif session.live and event.type == "step/end" then
    changed()
  end
end

---Reads what was missed in pages, and then follows live.
---@param session turngate.Session
local function catch_up(session)
  local function from()
    return { sessionId = session.id, afterSeq = session.seq, limit = PAGE }
  end
  session.live = false
  M.call("session/events", from(), function(page)
    if session ~= M.current then
      return
    end
    for _, event in ipairs(page.events) do
      receive(session, event)
    end
    if page.more then
      return catch_up(session)
    end
    M.call("session/attach", from(), function(info)
      session.live = true
      describe(session, info)
      local preset = presets[session.id]
      if session == M.current and preset and preset ~= info.permissions then
        M.update({ permissions = preset })
      end
    end)
  end)
end

---Shows another session, or none. One that is at work stays attached, to be asked its approvals.
---@param info? table A session's info, or its row in a list.
function M.switch(info)
  local old = M.current
  if old and old.info.status == "idle" and old.id ~= (info and info.sessionId) then
    client.request("session/detach", { sessionId = old.id }, function() end)
  end
  transcript.reset()
  M.current = info and { id = info.sessionId, seq = -1, info = info, told = {} }
  if M.current then
    catch_up(M.current)
  end
  changed()
end

---Calls `done` with the current session, which is made if there is none.
---@param done? fun(session: turngate.Session)
---@param failed? fun()
function M.ensure(done, failed)
  local function finish()
    if M.current and done then
      done(M.current)
    elseif not M.current and failed then
      failed()
    end
  end
  if M.current then
    return finish()
  elseif starting then
    return table.insert(starting, finish)
  end
  local waiters = { finish }
  starting = waiters
  local function release(info)
    starting = nil
    if info and not M.current then
      M.switch(info)
      require("turngate.settings").offer_trust()
    end
    for _, waiter in ipairs(waiters) do
      waiter()
    end
  end
  M.call("session/new", { cwd = client.root() }, release, release)
end

---@param changes table As in `session/update`.
function M.update(changes)
  M.ensure(function(session)
    M.call(
      "session/update",
      vim.tbl_extend("error", changes, { sessionId = session.id }),
      function(info)
        presets[session.id] = changes.permissions or presets[session.id]
        describe(session, info)
      end
    )
  end)
end

---Starts a turn, or queues it behind the one that runs.
---@param input string|table[]
---@param failed? fun()
function M.queue(input, failed)
  M.ensure(function(session)
    M.call("turn/start", { sessionId = session.id, input = input }, nil, failed)
  end, failed)
end

---Steers the turn that runs, or else starts one.
---@param input string
---@param failed? fun()
function M.send(input, failed)
  local session = M.current
  if not session or session.info.status == "idle" then
    return M.queue(input, failed)
  end
  transcript.push({ type = "local/steer", data = { text = input } })
  client.request("turn/steer", { sessionId = session.id, input = input }, function(err)
    if err and session == M.current then -- the turn ended meanwhile
      transcript.push({ type = "local/unsteer", data = { text = input } })
      M.queue(input, failed)
    elseif err and failed then
      failed()
    end
  end)
end

---Cancels the turn that runs, and those that are queued.
function M.cancel()
  if M.current then
    M.call("turn/cancel", { sessionId = M.current.id })
  end
end

---Model, preset, context fill and state, escaped for 'statusline'. Empty with no session.
---@return string
function M.statusline()
  local session = M.current
  if not session then
    return ""
  end
  local info = session.info
  local parts = { info.model or session.live and "no model" or "connecting" }
  parts[#parts + 1] = info.permissions
  parts[#parts + 1] = session.fill and ("%d%%"):format(math.ceil(session.fill * 100))
  parts[#parts + 1] = ({ running = "working", waiting = "waiting for you" })[info.status]
  return text.bar(table.concat(parts, " · "))
end

---@param method string
---@param handle fun(session: turngate.Session, params: table)
local function follow(method, handle)
  client.on(method, function(params)
    if M.current and M.current.id == params.sessionId then
      handle(M.current, params)
    end
  end)
end

follow("session/event", function(session, params)
  receive(session, params.event)
end)

follow("tool/output", function(_, params)
  transcript.push({ type = "tool/output", data = params })
end)

follow("session/changed", function(session, row)
  session.info.status, session.info.title = row.status, row.title
  changed()
end)

client.on_connect(function()
  if M.current then
    catch_up(M.current)
  end
end)

return M
