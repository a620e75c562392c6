-- The session's model and preset, and trust in the workspace's configuration.
local approvals = require("turngate.approvals")
local client = require("turngate.client")
local session = require("turngate.session")
local text = require("turngate.ui.text")

local M = {}

M.presets = { "read-only", "ask", "workspace-write", "full-access" }

local offered = {} ---@type table<string, true> Digests that the user has been shown.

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
      vim.ui.select(ids, { prompt = "Model", format_item = text.line }, function(id)
        if id then
          session.update({ model = id })
        end
      end)
    end)
  end)
end

---@param name string Empty to choose from a list.
function M.preset(name)
  if name ~= "" then
    return session.update({ permissions = name })
  end
  vim.ui.select(M.presets, { prompt = "Permissions" }, function(preset)
    if preset then
      session.update({ permissions = preset })
    end
  end)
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
