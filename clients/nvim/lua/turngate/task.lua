-- Runs a handler in a coroutine, so that it can wait without blocking the editor.
local M = {}

local resumers = {} -- by coroutine

--- Calls `finish(result)` when `fn` returns, or `finish(nil, message)` when it throws.
---@return fun() cancel after which `fn` is never resumed
function M.run(fn, finish)
  local thread, cancelled = coroutine.create(fn), false
  resumers[thread] = function(...)
    if cancelled then
      return
    end
    local ok, result = coroutine.resume(thread, ...)
    if coroutine.status(thread) == "dead" then
      resumers[thread] = nil
      if ok then
        finish(result)
      else
        finish(nil, tostring(result))
      end
    end
  end
  resumers[thread]()
  return function()
    cancelled, resumers[thread] = true, nil
  end
end

--- Calls `start(done)`, waits for the first call of `done`, and returns its arguments.
---@param start fun(done: fun(...))
function M.await(start)
  local resume = resumers[coroutine.running()]
  assert(resume, "only a running hook or tool can wait")
  start(vim.schedule_wrap(function(...)
    local once = resume
    resume = nil
    if once then
      once(...)
    end
  end))
  return coroutine.yield()
end

function M.sleep(ms)
  M.await(function(done)
    vim.defer_fn(done, ms)
  end)
end

return M
