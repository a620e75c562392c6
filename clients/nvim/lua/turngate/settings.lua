-- The session's model and preset, and trust in the workspace's configuration.
local approvals = require("turngate.approvals")
local client = require("turngate.client")
local session = require("turngate.session")
local text = require("turngate.ui.text")

local M = {}

M.presets = { "read-only", "ask", "workspace-write", "full-access" }

local offered = {} ---@type table<string, true> Digests that the user has been shown.

---Lets the user choose one of the session's settings.
---@param setting "model"|"permissions"
---@param prompt string
---@param choices string[]
local function pick(setting, prompt, choices)
  local now = session.current and session.current.info[setting]
  local function label(choice)
    return text.line(choice) .. (choice == now and " (current)" or "")
  end
  vim.ui.select(choices, { prompt = prompt, format_item = label }, function(choice)
    if choice then
      session.update({ [setting] = choice })
    end
  end)
end

---@param name string Empty to choose from a list.
function M.model(name)
  if name ~= "" then
    return session.update({ model = name })
  end
  session.ensure(function(current)
    session.call("model/list", { sessionId = current.id }, function(result)
      local ids = {}
      for _, model in ipairs(result.models) do
        ids[#ids + 1] = model.available and model.id or nil
      end
      if not ids[1] then
        return text.notify("No provider has a key. See :help turngate-model.", vim.log.levels.WARN)
      end
      pick("model", "Model", ids)
    end)
  end)
end

---@param name string Empty to choose from a list.
function M.preset(name)
  if name ~= "" then
    return session.update({ permissions = name })
  end
  pick("permissions", "Permissions", M.presets)
end

---Shows configuration that is not trusted yet: once, unless the user `asked`.
---@param asked? boolean
function M.offer_trust(asked)
  local cwd = client.root()
  session.call("trust/status", { cwd = cwd }, function(status)
    if status.trusted then
      if asked then
        text.notify("This workspace is trusted.")
      end
      return
    elseif offered[status.digest] and not asked then
      return
    end
    offered[status.digest] = true
    local request = {}
    local function dismiss()
      approvals.remove(request, true)
    end
    local function grant()
      dismiss()
      session.call("trust/grant", { cwd = cwd, digest = status.digest }, function()
        text.notify("Trusted. It applies from the next turn.")
      end)
    end
    function request.card()
      local rows = text.add({}, "These files can run code and change permissions.", "WarningMsg")
      for path, content in vim.spairs(status.files) do
        text.add(text.add(rows, "\n" .. text.path(path), "Title"), (content:gsub("\r\n", "\n")))
      end
      local keys = { { "T", "trust", grant }, { "d", "not now", dismiss } }
      return { title = "Trust this workspace?", rows = rows, keys = keys }
    end
    approvals.add(request)
    if asked then
      approvals.review()
    end
  end)
end

return M
