"""`diagnostics/introduced`, asked as an editor's gate asks it."""

from harness import call


def error(line, message, **more):
    return {"line": line, "message": message, **more}


def test_errors_that_only_moved_are_not_new(serve, workspace):
    client, path = serve(), str(workspace / "a.py")
    session = client.new_session()

    def ask(before, after):
        return client.call("diagnostics/introduced", sessionId=session, before=before, after=after)

    old = [error(3, "Redefinition of `f` from line 1", code=811), error(9, "Expected 2 arguments")]
    moved = [error(5, "Redefinition of `f` from line 3", code=811), {**old[1], "line": 11}]
    assert ask({path: old}, {path: moved}) == ask([], []) == {"introduced": []}
    for new in (error(20, "Expected 2 arguments"), error(9, "Expected 3 arguments", source="ty")):
        assert ask({path: old}, {path: [*old, new]})["introduced"] == [{"path": path, **new}]
    flood = ask({path: []}, {path: [error(n, "x" * 1000) for n in range(1, 501)]})
    assert len(flood["introduced"]) == 500 and len(flood["message"]) < 8000
    assert "a.py:1: x" in flood["message"] and "480 more" in flood["message"]


def test_unopened_files_are_judged_by_the_diff_and_the_gate_gives_up(serve, model, workspace):
    (workspace / "a.py").write_text("import os\nbroken(\nx = 1\nos.sep\n")
    after = {
        "a.py": [error(1, "`(` is not closed"), error(2, "Bad"), error(3, "Undefined name `os`")],
        "new.py": [error(1, "Anything")],
        "other.py": [error(1, "Old `trouble`"), error(2, "undefined: x")],
    }
    after = {str(workspace / name): errors for name, errors in after.items()}
    client, answers = serve(), []

    def gate(params):
        given = {"sessionId": params["sessionId"], "before": {}, "after": after}
        answers.append(answer := client.call("diagnostics/introduced", **given))
        return {"kind": "continue" if "message" in answer else "stop", **answer}

    client.hook("agent/turn-stopping", gate)
    model.script(call("bash", command=r"printf 'broken(\nx = 2\nos.sep\n' > a.py; echo > new.py"))
    assert client.run()["reason"]["kind"] == "completed"
    assert ["message" in answer for answer in answers] == [True, True, False]
    messages = [each["message"] for each in answers[2]["introduced"]]
    assert messages == ["Bad", "Undefined name `os`", "Anything", "undefined: x"]
    assert "a.py:3: Undefined name `os`" in client.events("session/notice")[-1]["message"]
