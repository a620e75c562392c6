-- `:checkhealth turngate`
local client = require("turngate.client")
local config = require("turngate.config")

local M = {}

local health = vim.health
local PATIENCE_MS = 15000

local function ask(method, params)
  local reply
  client.request(method, params, function(err, result)
    reply = { err, result }
  end)
  vim.wait(PATIENCE_MS, function()
    return reply ~= nil
  end, 10)
  reply = reply or { { message = "The daemon did not answer." } }
  return reply[1], reply[2]
end

local function check_daemon()
  local err, listed = ask("model/list")
  local lsp = client.lsp()
  if not lsp then
    return health.error(err.message)
  end
  local program = vim.fn.exepath(config.options.cmd[1])
  health.ok(("Connected to Turngate %s through %s"):format(lsp.server_info.version, program))
  health.info("Workspace: " .. client.root())
  local usable = vim.tbl_filter(function(model)
    return model.available
  end, listed and listed.models or {})
  if err then
    health.error(err.message)
  elseif #usable == 0 then
    local keys = table.concat(listed.keyVariables, ", ")
    health.error("No model is set up.", {
      ("Set one of %s before you start Neovim."):format(keys),
      'Or name a model: setup({ args = { "--model", "ollama/qwen3" } })',
    })
  else
    health.ok("Model: " .. usable[1].id)
  end
  local _, trust = ask("trust/status", { cwd = client.root() })
  if trust and not trust.trusted then
    health.warn("This workspace's configuration is ignored.", "Review it with `turngate trust`.")
  end
  return true
end

local function check_hooks()
  for _, entry in ipairs(require("turngate.hooks").list()) do
    if entry.problem then
      health.error(
        ("The %s '%s' is not in force: %s"):format(entry.kind, entry.name, entry.problem)
      )
    else
      health.ok(("%s: %s"):format(entry.params.event or "tool", entry.name))
    end
  end
  local servers = vim.iter(vim.lsp.get_clients()):map(function(server)
    return server.name ~= "turngate" and server.name or nil
  end)
  local names = servers:join(", ")
  if not config.options.diagnostics.enabled then
    health.info("The diagnostics gate is off.")
  elseif names == "" then
    health.info("No language server runs now. The diagnostics gate checks only files that get one.")
  else
    health.ok("The diagnostics gate listens to: " .. names)
  end
end

function M.check()
  health.start("Turngate")
  if vim.fn.has("nvim-0.11") == 0 then
    return health.error("Turngate needs Neovim 0.11 or later.")
  end
  if check_daemon() then
    health.start("Hooks and tools")
    check_hooks()
  end
end

return M
