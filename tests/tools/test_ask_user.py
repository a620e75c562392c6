import pytest

from harness import call, wait_until

ASK = {"question": "Which?", "options": ["a", "b"]}


def test_answers_dismissals_and_malformed_replies(serve, use):
    client = serve(preset="read-only")
    for reply, told in [
        ({"answer": "neither"}, "The user answered: neither"),
        ({}, "dismissed"),
        ([], "dismissed"),
        ({"answer": 3}, "Nobody is there"),
    ]:
        client.handlers["question/request"] = lambda _, reply=reply: reply
        assert told in use(client, "ask_user", **ASK)
    asked = client.params("question/request")[0]
    assert asked == {"key": asked["key"], "sessionId": client.session, **ASK}


@pytest.mark.parametrize("capability", [{"approvals": False}, {"questions": False}])
def test_with_nobody_to_ask_the_model_decides(shared, use, capability):
    client = shared(**capability)
    assert "Decide for yourself" in use(client, "ask_user", question="Which?")
    assert not client.params("question/request")


def test_a_cancel_withdraws_the_question(serve, model):
    model.script(call("ask_user", **ASK))
    client = serve(approvals=False, questions=True)
    turn = client.start_turn()
    key = client.wait_for("question/request")["params"]["key"]
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(30)["reason"]["kind"] == "aborted"
    assert client.wait_for("request/withdraw")["params"]["key"] == key


def test_it_waits_for_someone_and_the_first_answer_counts(shared, model):
    model.script(call("ask_user", **ASK))
    starter, slow, quick = shared(approvals=False), shared(), shared()
    starter.new_session(unattended="wait")
    turn = starter.start_turn()
    wait_until(lambda: any(r["status"] == "waiting" for r in starter.params("session/changed")))
    for client in (slow, quick):
        client.call("session/attach", sessionId=starter.session)
        request = client.wait_for("question/request")
    quick.respond(request, {"answer": "b"})
    turn.result(30)
    assert model.tool_results() == ["The user answered: b"]
    assert slow.wait_for("request/withdraw")["params"]["outcome"] == "answered"


def test_the_headless_profile_does_not_offer_it(serve, model):
    serve("--profile", "headless").run()
    names = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert "todo_write" in names and "ask_user" not in names
