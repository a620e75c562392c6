from harness import call, say

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_answers_that_are_taken(serve, model):
    client = serve()
    for answer in '{"n": 1}', '```json\n{"n": 1}\n```', 'Here:\r\n```\r\n{"n": 1}\r\n```\r\nBye.':
        model.script(call("bash", command="true"), say(answer))
        assert client.run(outputSchema=SCHEMA)["output"] == {"n": 1}
    assert '"required":["n"]' in model.requests[0]["messages"][-1]["content"]
    assert len(model.requests) == 6
    for answer, value in ("false", False), ('{"a": null}', {"a": None}), ('"```"', "```"):
        model.script(say(answer))
        assert client.run(outputSchema={})["output"] == value
    assert client.run().get("output") is None


def test_a_wrong_answer_is_sent_back_twice(serve, model):
    client = serve()
    model.script(say("Sure!"), say('{"n": "one"}'), say('{"n": 1}'))
    assert client.run(outputSchema=SCHEMA)["output"] == {"n": 1}
    assert 'n: "one" is not of type' in model.requests[-1]["messages"][-1]["content"]
    for answer in "", "{}", '```\n{"n": 1}\n```\n```\n{"n": 2}\n```', "[" * 500 + "]" * 500:
        model.requests.clear()
        model.fallback = say(answer)
        result = client.run(outputSchema=SCHEMA)
        assert result["reason"]["kind"] == "error" and "outputSchema" in result["reason"]["message"]
        assert result.get("output") is None and len(model.requests) == 3


def test_the_answer_after_a_continuation_is_the_one_that_counts(serve, model):
    client = serve()
    verdicts = iter([{"kind": "continue", "message": "Again."}, {"kind": "stop"}])
    client.hook("agent/turn-stopping", lambda _: next(verdicts))
    model.script(say('{"n": 1}'), say("Fixed."), say('{"n": 2}'))
    assert client.run(outputSchema=SCHEMA)["output"] == {"n": 2}


def test_without_the_row_the_turn_fails_before_any_request(serve, model):
    client = serve(patch=[{"id": "structured-output", "disabled": True}])
    reason = client.run(outputSchema=SCHEMA)["reason"]
    assert reason["kind"] == "error" and "structured-output" in reason["message"]
    assert not model.requests
