-- The user's options. They hold the defaults until `setup` is called.
local M = {}

local DEFAULTS = {
  cmd = { "turngate" },
  args = {}, -- flags for `turngate attach`
  autostart = false,
  diagnostics = { enabled = true, wait_ms = 3000 },
  chat = { width = 0.4, side = "right" }, -- a width below 1 is a share of the screen
}

M.options = vim.deepcopy(DEFAULTS)

local function check_keys(given, known, prefix)
  for key, value in pairs(given) do
    local name = prefix .. key
    if known[key] == nil then
      local names = vim.tbl_keys(known)
      table.sort(names)
      error(("turngate: no option '%s'. There are: %s"):format(name, table.concat(names, ", ")), 0)
    elseif type(value) ~= type(known[key]) then
      error(
        ("turngate: '%s' must be a %s, not a %s"):format(name, type(known[key]), type(value)),
        0
      )
    elseif type(value) == "table" and not vim.islist(known[key]) then
      check_keys(value, known[key], name .. ".")
    end
  end
end

---@param opts? table
function M.setup(opts)
  check_keys(opts or {}, DEFAULTS, "")
  M.options = vim.tbl_deep_extend("force", vim.deepcopy(DEFAULTS), opts or {})
end

return M
