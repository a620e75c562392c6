import json
import sqlite3
from contextlib import closing

from harness import call, say
from harness.stores import filling, turn


def json_lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_list_pages_searches_and_filters_with_no_model(turngate, home, workspace):
    assert json_lines(turngate("sessions", "list")) == []
    with filling(home) as add:
        wanted = add(workspace, turn(1, "Mend the 数据库"), "Two\nlines\x1b[2J")
        others = [add("/elsewhere", turn(1)) for _ in range(1100)]
    for arguments, expected in [
        ([], [*others[::-1], wanted]),
        (["--limit", 2], others[:-3:-1]),
        (["mend", "数据"], [wanted]),
    ]:
        rows = json_lines(turngate("sessions", "list", "--json", *arguments))
        assert [row["sessionId"] for row in rows] == expected
    (line,) = turngate("sessions", "list", "--cwd", ".").stdout.splitlines()
    assert line.startswith(wanted) and line.endswith(r"Two\nlines\x1b[2J")


def test_a_session_in_use_can_be_read_but_not_deleted(turngate, serve, model):
    owner = serve()
    model.script(call("bash", command="seq 400"), say("\x1b]0;x\x07\x9b\n```\n<img src=x>"))
    owner.run("Count.")
    prefix = owner.session[:8]
    shown = turngate("sessions", "show", prefix).stdout
    assert "User, turn 1\n  | Count.\n" in shown and "more characters]" in shown
    markdown = turngate("sessions", "export", prefix).stdout
    assert "399\n400" in markdown
    assert "````text\n\\x1b]0;x\\x07\\x9b\n```\n<img src=x>\n````\n" in markdown
    exported = turngate("sessions", "export", owner.session, "--format", "jsonl")
    assert json_lines(exported) == owner.events()
    assert not set("\x1b\x07\x9b") & set(shown + markdown + exported.stdout)
    refused = turngate("sessions", "delete", prefix)
    assert refused.returncode == 2 and "in use" in refused.stderr
    owner.close()
    assert turngate("sessions", "delete", prefix).returncode == 0
    assert json_lines(turngate("sessions", "list", "--json")) == []


def test_an_unclear_id_deletes_nothing(turngate, home):
    with filling(home) as add:
        add("/a", turn(1)), add("/b", turn(1))
    with closing(sqlite3.connect(home / "sessions.db")) as db, db:
        db.execute("UPDATE sessions SET id = 'abcd' || substr(id, 5)")
    for given, problem in {
        "abcd": "2 sessions start",
        "": "no session",
        "zzzz": "no session",
    }.items():
        result = turngate("sessions", "delete", given)
        assert result.returncode == 2 and problem in result.stderr
    assert len(json_lines(turngate("sessions", "list", "--json"))) == 2
