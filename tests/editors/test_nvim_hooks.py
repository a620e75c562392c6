from harness import call

VETO = """
require("turngate").guard("bash", function(call)
  if call.arguments.command:find("touch") then return "No touching." end
end)
"""


def test_three_lines_make_a_veto(nvim, model, workspace):
    model.script(call("bash", command="touch M"), call("bash", command="echo fine"))
    assert nvim(VETO).run()["reason"]["kind"] == "completed"
    denied, allowed = model.tool_results()
    assert "No touching." in denied and "fine" in allowed
    assert not (workspace / "M").exists()
