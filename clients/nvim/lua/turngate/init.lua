-- The public Lua API. See docs/neovim-api.md.
local M = {}

--- After the rest of init.lua has run, so that `setup` may come before or after a hook.
local function connect_soon()
  vim.schedule(function()
    require("turngate.client").start()
  end)
end

---@param opts? table
function M.setup(opts)
  local config = require("turngate.config")
  config.setup(opts)
  if config.options.autostart then
    connect_soon()
  end
end

--- Handles a hook event. `fn(payload, ctx)` returns an answer, or nil to decide nothing.
---@param event string
---@param opts table|function options, which may be left out
---@param fn? function
---@return fun() remove
function M.hook(event, opts, fn)
  if type(opts) == "function" then
    return M.hook(event, {}, opts)
  end
  local remove = require("turngate.hooks").hook(event, opts, fn)
  connect_soon()
  return remove
end

--- A veto. `fn(call, ctx)` returns the reason to deny the call, or nothing. It cannot approve one.
---@param tools string|string[]|function globs of tool names, which may be left out
---@param fn? function
---@return fun() remove
function M.guard(tools, fn)
  local opts = { tools = tools }
  if type(tools) == "function" then
    opts, fn = {}, tools
  end
  vim.validate("handler", fn, "function")
  ---@cast fn function
  opts.id = require("turngate.hooks").default_id(fn)
  return M.hook("tools/guard", opts, function(call, ctx)
    local verdict = fn(call, ctx)
    return type(verdict) == "string" and { kind = "deny", reason = verdict } or verdict or nil
  end)
end

--- Offers the model a tool. `fn(arguments, ctx)` returns text, or `{content, isError?}`.
---@param spec table `name`, `description`, `input_schema?`, `timeout_ms?`, `reads_argument?`
---@param fn function
---@return fun() remove
function M.tool(spec, fn)
  local remove = require("turngate.hooks").tool(spec, fn)
  connect_soon()
  return remove
end

---@return string
function M.statusline()
  return require("turngate.session").statusline()
end

return M
