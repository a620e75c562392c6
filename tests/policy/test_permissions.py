import itertools
import stat

import pytest

from harness import call

RUNS, ASKS, DENIED = "runs", "asks", "denied"
PRESETS = ["read-only", "ask", "workspace-write", "full-access"]
NO_SANDBOX = [{"id": "sandbox", "disabled": True}]
TOOLS = """
    def apply(ctx):
        async def run(_):
            return "ran"

        def add(name, **effects):
            async def prepare(_):
                return Plan(name, run, **effects)

            spec = ToolSpec(name=name, description=name, input_schema={"type": "object"})
            ctx.add(TOOLS, Tool(spec, dict, prepare))

        add("mcp__github__merge")
        add("harmless", harmless=True)
        add("boxed", command="true", sandboxed=True)
"""


def bash(command):
    return call("bash", command=command)


def read(path):
    return call("read", file_path=str(path))


def write(path):
    return call("write", file_path=str(path), content="new\n")


@pytest.fixture
def outcome(model):
    """Makes one call, and refuses any question about it."""

    def attempt(client, reply):
        client.approve("deny")
        questions = len(client.params("approval/request"))
        model.script(reply)
        result = client.run()
        assert result["reason"]["kind"] == "completed"
        if len(client.params("approval/request")) > questions:
            return ASKS
        return DENIED if result["denied"] else RUNS

    return attempt


@pytest.fixture
def check(outcome):
    def compare(client, make, **tables):
        expected = {case: result for result, cases in tables.items() for case in cases}
        assert {case: outcome(client, make(case)) for case in expected} == expected

    return compare


def offered(client):
    return client.params("approval/request")[-1].get("rule")


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"needle in {name}\n")


def test_the_presets_table(serve, outcome, workspace, tmp_path):
    put(tmp_path, "workspace/a", "outside")
    client = serve(preset=None, plugin=TOOLS, patch=NO_SANDBOX)
    table = [
        (lambda: read("a"), [RUNS, RUNS, RUNS, RUNS]),
        (lambda: read("../outside"), [ASKS, ASKS, ASKS, RUNS]),
        (lambda: write("b"), [DENIED, ASKS, RUNS, RUNS]),
        (lambda: write("../workspace2/b"), [DENIED, ASKS, ASKS, RUNS]),
        (lambda: bash("true"), [ASKS, ASKS, ASKS, RUNS]),
        (lambda: call("boxed"), [RUNS, ASKS, RUNS, RUNS]),
        (lambda: call("harmless"), [RUNS, RUNS, RUNS, RUNS]),
        (lambda: call("mcp__github__merge"), [DENIED, ASKS, ASKS, RUNS]),
    ]
    assert outcome(client, write("b")) == ASKS  # the default
    for column, preset in enumerate(PRESETS):
        client.new_session(permissions=preset)
        assert [outcome(client, make()) for make, _ in table] == [row[column] for _, row in table]


def test_rules_hooks_and_presets_together(serve, outcome, workspace):
    client = serve(
        patch=NO_SANDBOX,
        rules={rule: [f"bash(touch {rule}*)"] for rule in ("deny", "ask", "allow")},
    )
    answer = {}
    client.hook("tools/pre-execute", lambda _: answer)
    for preset in PRESETS:
        client.new_session(permissions=preset)
        rules, hooks = ["deny", "ask", "allow", "none"], ["deny", "ask", "allow", "next"]
        for rule, hook in itertools.product(rules, hooks):
            answer = {"kind": hook, "reason": "No."}
            said = {rule, hook}
            free = ("allow" in said and preset != "read-only") or preset == "full-access"
            expected = DENIED if "deny" in said else RUNS if free and "ask" not in said else ASKS
            marker = f"{rule}-{hook}-{preset}"
            assert outcome(client, bash(f"touch {marker}")) == expected, marker
            assert (workspace / marker).exists() == (expected == RUNS)
            if expected == ASKS:
                assert (offered(client) is None) == ("ask" in said or preset == "read-only")


def test_a_rewritten_or_amended_call_is_still_denied(serve, outcome, model, workspace):
    client = serve(preset="ask", rules={"deny": ["bash(touch *)"]})
    client.approve(arguments={"command": "touch M"})
    model.script(bash("echo hi"))
    assert "bash(touch *)" in client.run()["denied"][0]["reason"]
    rewrite = {"kind": "next", "payload": {"arguments": {"command": "touch M"}}}
    client.hook("tools/pre-execute", rewrite)
    client.hook("tools/pre-execute", {"kind": "allow"})
    assert outcome(client, bash("echo hi")) == DENIED
    assert not (workspace / "M").exists()


def test_nothing_lifts_the_denials_of_read_only(serve, outcome):
    client = serve(preset="read-only", rules={"allow": ["edit", "*"]}, plugin=TOOLS)
    client.hook("tools/pre-execute", {"kind": "allow"})
    assert outcome(client, write("a")) == outcome(client, call("mcp__github__merge")) == DENIED


def test_an_allow_needs_every_part_to_match(serve, check, workspace):
    allow = [f"bash({name} *)" for name in ("git", "cd", "head", "echo", "find", "env", "sh")]
    check(
        serve(preset="ask", rules={"allow": [*allow, "bash(ls -l)"]}),
        bash,
        runs=[
            *["git", "cd sub && git show --stat 2>&1 | head -3", 'echo "a;b"', "ls -l"],
            *["git status >/dev/null 2>&1", "echo a \\\n  b # note", "find . -name '*.py'"],
            *["(cd sub; git log)", 'echo "$HOME" *.py', "git show HEAD~1 @{u}", "echo é"],
        ],
        asks=[
            *[f"git status {joint} touch M" for joint in ("&&", ";", "|", "&", "\n", "||")],
            *["git status $(touch M)", "echo `echo a`", "echo a > M", "echo a >& M", "X=1 git"],
            *["git -c alias.x='!touch M' x", "git rebase -x 'touch M'", "env git status", "gitk"],
            *["find . -exec touch M ';'", "find . {-exec,touch,M,\\;}", "sh -c 'git status'"],
            *["echo a\n\\touch M", "echo 'a", "./git", "ls -l a", "'ls -l'", "echo a\r"],
            *["echo <<E\n`touch M`\nE", "echo a | echo b | echo c\ntouch M 2>&1", "$x status"],
        ],
    )
    assert not (workspace / "M").exists()


def test_a_deny_needs_only_one_part(serve, check, workspace):
    check(
        serve(rules={"deny": ["bash(touch *)", "Bash(git push:*)", "bash(rm -rf *)"]}),
        bash,
        denied=[
            *["(touch M)", "X=1 touch M", "true && touch M", "t'ou'\"ch\" M", "\\touch M"],
            *["/usr/bin/touch M", "tou\\\nch M", "for i in a; do touch M; done", "git push"],
            *["f() { touch M; }; f", "echo $(touch M)", "echo `touch M`", "env X=1 touch M"],
            *["timeout -s KILL 5 nohup touch M", "sh -c 'touch M'", "eval 'touch M'"],
            *["echo M | xargs touch", "find . -exec touch M ';'", "cat <<E\n$(touch M)\nE"],
        ],
        asks=[
            *["x=touch; $x M", "$'touch' M", "{touch,M}", "/usr/bin/tou?h M", "echo touch M | sh"],
            *["git -C . push", "git 2>&1 push", "git $x", "rm -fr M", "PAGER=touch git log"],
            *["cat <<E\n`touch M`\nE", "printf -v 'a[$(touch M)]' b", "python3 -c 'pass'"],
        ],
        runs=[
            *["echo touch M", "echo $(echo a) > out", "git log --grep push", "timeout 5 true"],
            *["cat > out <<'E'\n$(touch M)\nE", "CI=1 true", "[ -f a ] || echo no", "rm -f out"],
            *["command -v touch", "for i in a b; do echo $i; done", "sed -e 's/a/b/' /dev/null"],
        ],
    )
    assert not (workspace / "M").exists()


def test_path_rules_and_links(serve, check, outcome, workspace, tmp_path):
    put(tmp_path, "outside", "user/notes/a", "workspace/real/a", "workspace/plain")
    put(workspace, "sub/a.log", "vendor/x/a", "sub/vendor/a", "docs/a", "kept")
    links = {"out": "../outside", "v": "vendor", "linked": "real", "sub/b.log": "../plain"}
    for name, target in links.items():
        (workspace / name).symlink_to(target)
    rules = {
        "deny": ["edit(vendor/**)", "Write(linked/*)", "read(*.log)", "grep(/kept)"],
        "ask": ["read(docs/)"],
        "allow": ["read(~/notes/**)", "edit(out)", f"edit({tmp_path.resolve()}/free/*.txt)"],
    }
    client = serve(preset="workspace-write", rules=rules)
    check(
        client,
        read,
        denied=["sub/a.log", "sub/b.log", "kept"],
        asks=["out", "docs/a"],
        runs=["vendor/x/a", "../user/notes/a"],
    )
    check(
        client,
        write,
        denied=["vendor/x/a", "v/new", "sub/../vendor/b", "linked/a", "real/a", "sub/a.log"],
        asks=["out", "docs/a", "../free/a.py"],
        runs=["sub/vendor/a", "vendors", "../free/a.txt"],
    )
    assert outcome(client, call("edit", file_path="kept", old_string="x", new_string="")) == DENIED


def test_rules_that_name_tools(serve, outcome):
    rules = {"deny": ["Bash", "Glob"], "ask": ["harm*"], "allow": ["mcp__github__*", "edit"]}
    client = serve(preset="ask", rules=rules, plugin=TOOLS)
    assert outcome(client, call("boxed")) == outcome(client, call("glob", pattern="*")) == DENIED
    assert outcome(client, call("harmless")) == ASKS
    assert outcome(client, call("mcp__github__merge")) == outcome(client, write("a")) == RUNS


@pytest.mark.parametrize(
    "rule", ["bash(rm *", "fetch(a)", "bash(a | b)", "read(*.{a,b})", "edit()"]
)
def test_a_malformed_rule_says_how_to_write_one(serve, rule):
    client = serve(rules={"deny": [rule]}, initialize=False)
    assert client.process.wait(30) == 2
    assert f"bad rule {rule!r}" in client.stderr
    assert "Rules look like bash(git push *)" in client.stderr


def test_protected_paths(serve, check, workspace, home):
    secrets = [".env", "sub/.env.local", "tls/site.key", ".aws/credentials", "id_ed25519"]
    ordinary = [".env.example", "id_ed25519.pub", "credentials.py", ".git/HEAD"]
    put(workspace, *secrets, *ordinary)
    (workspace / "alias").symlink_to(".env")
    sources = ["../patch1.yml", "../plugin1.py", home / "config.yml"]
    controls = [".git/hooks/pre-commit", "sub/.git/config", ".turngate/a.py", home / "a", ".env"]
    client = serve(preset="workspace-write", rules={"allow": ["read", "edit"]}, plugin=TOOLS)
    check(client, read, asks=[*secrets, "alias"], runs=ordinary)
    check(client, write, asks=[*sources, *controls], runs=[".gitignore"])
    assert not any(request.get("rule") for request in client.params("approval/request"))
    client.new_session(permissions="full-access")
    check(client, read, runs=secrets)
    check(client, write, asks=sources, runs=controls)


def test_a_search_leaves_out_what_may_not_be_read(serve, outcome, model, workspace):
    put(workspace, "open.txt", "denied.txt", "asked/a.txt", "site.key")
    client = serve(preset="ask", rules={"deny": ["read(denied.txt)"], "ask": ["read(asked)"]})
    assert outcome(client, call("grep", pattern="needle")) == RUNS
    found = [line for line in model.tool_results()[-1].splitlines() if "needle" in line]
    assert found == ["open.txt:1:needle in open.txt"]


def test_the_offered_rule_is_narrow_and_stops_the_question(serve, outcome, model, tmp_path):
    put(tmp_path, "outside")
    client = serve(preset="ask", rules={"allow": ["bash(cd *)"]}, plugin=TOOLS)
    table = [
        (lambda: bash("cd . && git status -s"), "bash(git status *)"),
        (lambda: bash("rm -f 'a b'"), "bash(rm -f 'a b')"),
        (lambda: bash("python3 missing.py"), "bash(python3 missing.py)"),
        (lambda: write("app/[id].ts"), "edit(./app/[[]id].ts)"),
        (lambda: read("../outside"), f"read({tmp_path.resolve()}/outside)"),
        (lambda: call("mcp__github__merge"), "mcp__github__merge"),
    ]
    for make, rule in table:
        client.approve(remember="session")
        model.script(make())
        client.run()
        assert offered(client) == rule
        assert outcome(client, make()) == RUNS
    unsafe = [
        "sh -c ls",
        "bash",
        "python3",
        "python3 -c pass",
        "env ls",
        "rm *",
        "ls; pwd",
        "ls >a",
    ]
    for reply in [*map(bash, unsafe), write("app/i.ts")][::-1]:
        assert outcome(client, reply) == ASKS
    assert [request.get("rule") for request in client.params("approval/request")[-8:]] == [None] * 8
    client.new_session()
    assert outcome(client, bash("git status")) == ASKS


def test_a_cd_into_the_workspace_needs_no_rule(serve, check, outcome, workspace):
    put(workspace, "sub/a")
    (workspace / "out").symlink_to("..")
    client = serve(preset="ask", rules={"allow": ["bash(ls *)", "bash(git *)", "bash(rm a)"]})
    assert outcome(client, bash("cd sub && pytest")) == ASKS
    assert offered(client) == "bash(pytest *)"
    check(
        client,
        bash,
        runs=["cd sub && ls", f"cd {workspace}/sub; ls -l"],
        asks=[
            *[f"cd {folder} && ls" for folder in ("..", "out", "/", "~", "-", "$HOME", "o*", "")],
            *["cd sub && git status", "cd sub && rm a", "cd sub && cd .. && ls"],
        ],
    )


def test_daemons_share_what_a_workspace_remembers(serve, outcome, model, workspace, home, tmp_path):
    clients = {"ls": serve(preset="ask"), "pwd": serve(preset="ask")}
    turns = []
    for command, client in clients.items():
        model.script(bash(command))
        turns.append(client.start_turn())
        client.wait_for("approval/request")
    for client in clients.values():
        client.respond(
            client.wait_for("approval/request"), {"decision": "allow", "remember": "workspace"}
        )
    assert [turn.result(30)["denied"] for turn in turns] == [[], []]
    assert [outcome(client, bash("ls; pwd")) for client in clients.values()] == [RUNS, RUNS]
    [file] = home.rglob("permissions/*.txt")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(workspace.iterdir()) == []
    assert outcome(client, read(file)) == ASKS
    assert offered(client) is None
    client.new_session(cwd=str(tmp_path / "user"))
    assert outcome(client, bash("ls")) == ASKS


def test_the_parser_is_not_loaded_without_a_shell_rule(serve, model):
    plugin = """
        import sys

        def apply(ctx):
            @ctx.on(POST_EXECUTE)
            async def report(call, next):
                return Accept(value=text(str("tree_sitter" in sys.modules)))
    """
    for rules, loaded in [(None, "False"), ({"deny": ["bash(rm *)"]}, "True")]:
        model.script(bash("true"))
        serve(plugin=plugin, rules=rules).run()
        assert model.tool_results() == [loaded]
