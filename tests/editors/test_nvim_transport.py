import json
import random


def test_a_key_is_handled_in_the_middle_of_a_burst(nvim, tmp_path):
    messages = (json.dumps({"method": "n", "params": n}) + "\n" for n in range(20_000))
    (tmp_path / "burst").write_text("".join(messages))
    editor = nvim()
    listen = """
        local seen = {}
        vim.keymap.set("n", "x", function() _G.at_key = #seen end)
        local function notification(_, n)
          if n == 0 then vim.api.nvim_input("x") end
          table.insert(seen, n)
        end
        local dispatchers = { notification = notification, on_exit = function() end }
        require("turngate.transport").start({ "cat", ... }, dispatchers, function()
          _G.at_exit = vim.deepcopy(seen)
        end)
    """
    editor.lua(listen, str(tmp_path / "burst"))
    assert editor.wait("_G.at_exit") == list(range(20_000))
    assert editor.value("_G.at_key") < 1000


def test_lines_are_the_same_however_they_are_cut(nvim):
    split = """
        local put, take = require("turngate.transport").lines()
        local lines = {}
        for index, chunk in ipairs(...) do
          put(chunk)
          if index % 3 == 0 then lines[#lines + 1] = take() end
        end
        for line in take do table.insert(lines, line) end
        return lines
    """
    editor, chance = nvim(), random.Random(6)
    for _ in range(50):
        chunks = ["".join(chance.choices("ab\n", k=chance.randrange(6))) for _ in range(30)]
        assert editor.lua(split, chunks) == "".join(chunks).split("\n")[:-1]
