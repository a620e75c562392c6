if vim.g.loaded_turngate then
  return
end
vim.g.loaded_turngate = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Turngate needs Neovim 0.11 or later.", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Turngate", function(call)
  require("turngate.commands").run(call)
end, {
  nargs = "*",
  range = true,
  desc = "Talk to the Turngate agent",
  complete = function(lead, line)
    return require("turngate.commands").complete(lead, line)
  end,
})

local NAMES = "toggle ask add diagnostics review cancel new sessions resume fork model preset"
for name in (NAMES .. " changes rewind"):gmatch("%S+") do
  local plug, options = ("<Plug>(turngate-%s)"):format(name), { silent = true }
  vim.keymap.set("n", plug, ("<Cmd>Turngate %s<CR>"):format(name), options)
  if name == "ask" or name == "add" or name == "diagnostics" then
    vim.keymap.set("x", plug, (":Turngate %s<CR>"):format(name), options)
  end
end

for group, link in pairs({
  TurngateUser = "Title",
  TurngateAgent = "Function",
  TurngateMuted = "Comment",
  TurngateCode = "String",
  TurngateKeys = "Special",
}) do
  vim.api.nvim_set_hl(0, group, { link = link, default = true })
end

for _, name in ipairs({ "turngate.fix", "turngate.explain" }) do
  vim.lsp.commands[name] = function(command)
    require("turngate.commands").code_action(command)
  end
end

-- A script's session may ask as soon as there is a connection, before any chat is open.
require("turngate.approvals")
