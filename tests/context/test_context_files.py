import os
import random

from harness import call, calls
from turngate_plugins.context.skills import Skill, parse

SKILL = "---\nname: deploy\ndescription: Ships it.\n---\nRun make ship.\n"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


def system(model):
    return model.requests[-1]["messages"][0]["content"]


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[-1]["tools"]]


def said_by(client, source):
    messages = [each for each in client.events("user/message") if each["source"] == source]
    return [block["text"] for each in messages for block in each["content"]]


def notices(client):
    return "\n".join(event["message"] for event in client.events("session/notice"))


def test_instructions_from_the_user_then_the_root_down(serve, model, workspace, home):
    (workspace / ".git").mkdir()
    put(workspace.parent / "AGENTS.md", "<above>")
    put(home / "AGENTS.md", "<user>")
    put(workspace / "AGENTS.md", "\ufeff<root>\r\nmore\r\n")
    put(workspace / "CLAUDE.md", "<shadowed>")
    put(workspace / "a/AGENTS.md", " \n")
    put(workspace / "a/CLAUDE.md", "<a>")
    client = serve(preset="ask")
    client.new_session(cwd=str(workspace / "a"))
    client.run()
    first = system(model)
    assert first.index("<user>") < first.index("\n\n<root>\nmore\n\n") < first.index("<a>")
    assert "<above>" not in first and "<shadowed>" not in first

    put(workspace / "AGENTS.md", "<changed>")
    client.run()
    client.run()
    (update,) = said_by(client, "prompt")
    assert "<changed>" in update and "<a>" not in update and system(model) == first


def test_deeper_instructions_come_once_and_again_after_a_rewind(serve, model, workspace):
    for folder in ("a", "a/b", "other"):
        put(workspace / folder / "AGENTS.md", f"<{folder}>")
    put(workspace / "a/b/f", "x")
    client = serve()
    for _ in range(2):
        model.script(calls(*[("read", {"file_path": "a/b/f"})] * 2))
        client.run()
    assert [text.split()[-1] for text in said_by(client, "instructions")] == ["<a>", "<a/b>"]
    client.call("session/rewind", sessionId=client.session, turn=1)
    model.script(call("write", file_path="a/new", content="x"))
    client.run()
    assert str(model.requests[-1]).count("<a>") == 1


def test_what_is_not_the_repositorys_to_show_stays_out(serve, model, workspace):
    targets = {
        "outside": put(workspace.parent / "outside.md", SKILL + "<leak>"),
        "secrets": put(workspace / ".env", SKILL + "<leak>"),
        ".git": put(workspace / ".git/config", SKILL + "<leak>"),
        "a rule": put(workspace / "private/notes.md", SKILL + "<leak>"),
        "regular file": workspace / "pipe",
        "UTF-8": put(workspace / "binary", SKILL + "\0<leak>"),
    }
    os.mkfifo(workspace / "pipe")
    (workspace / ".agents/skills/x").mkdir(parents=True)
    client = serve(rules={"deny": ["read(private/**)"]})
    for why, target in targets.items():
        for link in (workspace / "AGENTS.md", workspace / ".agents/skills/x/SKILL.md"):
            link.unlink(missing_ok=True)
            link.symlink_to(target)
        client.new_session()
        client.run([{"type": "text", "text": "@AGENTS.md"}, {"type": "file", "path": str(target)}])
        assert all(why in line for line in notices(client).splitlines()[-2:])
        assert why in said_by(client, "file-references")[-1]
        assert "<leak>" not in str(model.requests) and "skill" not in offered(model)


def test_a_link_within_the_repository_works_and_a_long_file_is_cut(serve, model, workspace):
    (workspace / "AGENTS.md").symlink_to(put(workspace / "docs/rules.md", "word\n" * 100_000))
    client = serve()
    client.run()
    assert 65_000 < len(system(model)) < 70_000 and "cut at 64 KiB" in notices(client)


def test_skills_are_listed_and_loaded_on_demand(serve, model, workspace, home):
    client = serve(preset="read-only")
    client.run()
    assert "skill" not in offered(model)
    put(workspace / ".claude/skills/d/SKILL.md", "\ufeff" + SKILL.replace("\n", "\r\n"))
    put(workspace / ".agents/skills/bad/SKILL.md", "No front matter.")
    put(home / "skills/deploy/SKILL.md", SKILL.replace("Ships", "Shadowed"))
    put(home / "skills/mine/SKILL.md", "---\ndescription:\xa0Use when: ever\n---\nMy way.")
    model.script(calls(*(("skill", {"name": name}) for name in ("deploy", "mine", "deplo", 3))))
    client.run()
    assert said_by(client, "prompt")[0].endswith("- deploy: Ships it.\n- mine: Use when: ever")
    assert "make ship" not in str(model.requests[1])
    told = model.tool_results()
    assert told[0].endswith(".claude/skills/d.\n\nRun make ship.") and "My way." in told[1]
    assert "did you mean 'deploy'" in told[2] and "must be a string" in told[3]
    assert notices(client).count("bad/SKILL.md is left out") == 1


def test_any_front_matter_is_a_skill_or_a_complaint():
    rng = random.Random(5)
    pieces = ["name: ", "description: ", "\n", "\n ", *"[]{}&*!\"'|>:#-? x\t\x07", '"\\Uffffffff"']
    kinds = set()
    for _ in range(2000):
        front = "description: " + "".join(rng.choices(pieces, k=rng.randint(0, 8)))
        kinds.add(type(skill := parse(f"---\n{front}\n---\nBody", "/s/folder")))
        if isinstance(skill, Skill):
            assert skill.name and "\n" not in skill.name + skill.description
    assert kinds == {Skill, str}


def test_references_are_attached_once_before_pre_step(serve, model, workspace):
    put(workspace / "a.py", "\ufeffone\r\ntwo\r\nthree\r\n")
    put(workspace / "b c.py", "spaced")
    put(workspace / "mail", "<not meant>")
    client = serve()
    client.hook("agent/pre-step", {"kind": "next"})
    model.script(call("edit", file_path="a.py", old_string="two", new_string="2"))
    text = {"type": "text", "text": 'See @a.py, (@a.py) @"b c.py" me@mail @missing @\0'}
    client.run([text, {"type": "file", "path": "a.py", "startLine": 2, "endLine": 2}])
    assert said_by(client, "file-references") == [
        "The user attached a.py:\n1\tone\n2\ttwo\n3\tthree",
        "The user attached b c.py:\n1\tspaced",
        "The user attached a.py:\n2\ttwo",
    ]
    assert "spaced" in str(client.params("hook/invoke")[0]["payload"]["messages"])
    assert b"2\r\n" in (workspace / "a.py").read_bytes()


def test_a_steer_is_expanded_but_a_subagents_prompt_is_not(serve, model, workspace):
    put(workspace / "a", "<steered>")
    put(workspace / "b", "<unseen>")
    client = serve()

    def steer(_):
        client.call("turn/steer", sessionId=client.session, input="And @a")
        return call("subagent", description="d", prompt="See @b")

    model.script(steer)
    client.run()
    assert "<steered>" in str(model.requests[-1]) and "<unseen>" not in str(model.requests)


def test_references_have_a_size_limit(serve, workspace):
    names = [put(workspace / f"f{n}", "line\n" * 100_000).name for n in range(9)]
    client = serve()
    client.run(" ".join(f"@{name}" for name in names))
    shown = said_by(client, "file-references")
    assert "Read on with offset=" in shown[0] and "reached its limit" in shown[-1]
    assert sum(map(len, shown)) < 201_000
