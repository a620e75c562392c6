from harness import call, say

TOUCH = call("bash", command="touch M")


def test_the_request_carries_the_diff_and_the_text_can_be_amended(serve, model, workspace):
    client = serve(preset="ask")
    (workspace / "a").write_text("old\n")
    client.approve(newText="mine\n")
    model.script(
        call("edit", file_path="a", old_string="old", new_string="new"),
        call("write", file_path="b", content="fresh\n"),
    )
    client.run()
    diffs = [request["diff"] for request in client.params("approval/request")]
    assert [(d["path"], d["oldText"], d["newText"], d["status"]) for d in diffs] == [
        (str(workspace / "a"), "old\n", "new\n", "modified"),
        (str(workspace / "b"), "", "fresh\n", "added"),
    ]
    assert (workspace / "a").read_text() == (workspace / "b").read_text() == "mine\n"
    assert "the user amended this call" in model.tool_results()[0]


def test_amended_arguments_run_unless_a_rule_denies_them(serve, model, workspace):
    client = serve(preset="ask", rules={"deny": ["bash(touch *)"]})
    for command in ("echo amended", "touch M"):
        client.approve(arguments={"command": command})
        model.script(call("bash", command="echo original"), say("ok"))
        client.run()
    ran, denied = model.tool_results()
    assert ran.startswith("amended") and "echo amended" in ran
    assert denied.startswith("Error:") and not (workspace / "M").exists()


def test_a_refusal_carries_its_message(serve, model, workspace):
    client = serve(preset="ask")
    client.approve("deny", message="Use make.")
    model.script(TOUCH)
    client.run()
    assert model.tool_results() == ["Error: Use make."]
    assert client.events("approval/decided")[0]["outcome"] == "deny"


def test_nobody_to_ask_or_a_malformed_answer_denies(serve, model, workspace):
    for client in (serve(preset="ask", approvals=False), serve(preset="ask")):
        client.approve("alow")
        model.script(TOUCH, say("ok"))
        assert client.run()["denied"][0]["unattended"]
    assert not (workspace / "M").exists()


def test_a_hooks_question_asks_under_every_preset_and_offers_no_rule(serve, model):
    client = serve()
    client.hook("tools/pre-execute", {"kind": "ask", "reason": "This deploys."})
    client.approve(remember="session")
    model.script(TOUCH, TOUCH)
    client.run()
    requests = client.params("approval/request")
    assert [(r["reason"], r.get("rule")) for r in requests] == [("This deploys.", None)] * 2


def test_with_no_policy_every_call_asks(serve, model):
    client = serve(preset=None, patch=[{"id": "permissions", "disabled": True}])
    client.approve("deny")
    model.script(call("read", file_path="a"))
    assert len(client.run()["denied"]) == len(client.params("approval/request")) == 1


def test_cancel_releases_an_approval(serve, model, workspace):
    client = serve(preset="ask")
    model.script(TOUCH)
    turn = client.start_turn()
    request = client.wait_for("approval/request")
    assert client.call("session/list")["sessions"][0]["status"] == "waiting"
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(30)["reason"]["kind"] == "aborted"
    assert client.wait_for("request/withdraw")["params"]["key"] == request["params"]["key"]
    again = client.start_turn()
    client.respond(request, {"decision": "allow"})
    assert again.result(30)["reason"]["kind"] == "completed"
    assert not (workspace / "M").exists()
