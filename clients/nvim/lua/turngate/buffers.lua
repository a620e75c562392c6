-- Keeps the daemon and the editor's file buffers in step.
local client = require("turngate.client")

local M = {}

local MAX_SYNCED_BYTES = 16 * 1024 * 1024

--- Whether this is a loaded buffer of a local file, saved yet or not.
function M.is_file(buf)
  return vim.api.nvim_buf_is_loaded(buf)
    and vim.bo[buf].buftype == ""
    and vim.startswith(vim.api.nvim_buf_get_name(buf), "/")
end

---@return integer[]
function M.files()
  return vim.tbl_filter(M.is_file, vim.api.nvim_list_bufs())
end

--- A buffer's path as the daemon knows it, with links resolved.
function M.path(buf)
  return vim.fn.resolve(vim.api.nvim_buf_get_name(buf))
end

--- Reloads the buffers whose files have changed, except those with unsaved changes.
function M.reload()
  for _, buf in ipairs(M.files()) do
    if M.is_file(buf) and not vim.bo[buf].modified and vim.uv.fs_stat(M.path(buf)) then
      -- Answering here avoids the prompts for 'noautoread', a new mode, and a new file.
      local answer = vim.api.nvim_create_autocmd("FileChangedShell", {
        buffer = buf,
        command = "let v:fcs_choice = 'reload'",
      })
      if vim.b[buf].turngate_never_saved then
        vim.api.nvim_buf_call(buf, function()
          vim.cmd("silent! edit")
        end)
      else
        vim.cmd("silent! checktime " .. buf)
      end
      pcall(vim.api.nvim_del_autocmd, answer)
    end
  end
end

local function attach(buf)
  local lsp = client.lsp()
  if lsp and M.is_file(buf) then
    vim.b[buf].turngate_never_saved = not vim.uv.fs_stat(M.path(buf)) or nil
    if vim.api.nvim_buf_get_offset(buf, vim.api.nvim_buf_line_count(buf)) <= MAX_SYNCED_BYTES then
      vim.lsp.buf_attach_client(buf, lsp.id)
    end
  end
end

--- Syncs the file buffers of now and later with this connection.
---@param lsp vim.lsp.Client
function M.attach_all(lsp)
  M.reload() -- or the daemon would take a stale buffer for one with unsaved changes
  vim.iter(M.files()):each(attach)

  local group = vim.api.nvim_create_augroup("turngate.buffers", {})
  local function on(events, callback, pattern)
    vim.api.nvim_create_autocmd(events, { group = group, pattern = pattern, callback = callback })
  end
  on({ "BufReadPost", "BufNewFile", "BufFilePost", "BufWritePost" }, function(event)
    attach(event.buf)
  end)
  on("BufFilePre", function(event)
    if vim.lsp.buf_is_attached(event.buf, lsp.id) then
      vim.lsp.buf_detach_client(event.buf, lsp.id)
    end
  end)
  local function folder()
    return { uri = vim.uri_from_fname(client.root()), name = client.root() }
  end
  local covered = lsp.workspace_folders[1]
  local function follow_directory()
    if folder().uri ~= covered.uri then
      local event = { removed = { covered }, added = { folder() } }
      covered = folder()
      lsp:notify("workspace/didChangeWorkspaceFolders", { event = event })
    end
  end
  on("DirChanged", follow_directory, "global")
  follow_directory()
end

return M
