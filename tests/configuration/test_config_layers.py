"""Profiles and patches, as `turngate config`, `serve` and `run` see them."""

import json
import os
import random

import pytest
import yaml

from harness import RpcError, call
from turngate.cli.masking import masked

ANY_CONFIG = """\
from pydantic import BaseModel
class Config(BaseModel, extra="allow"): pass
def apply(ctx, config): pass
"""
WAITING = "from turngate.api import Service\ninject = [Service('db')]\ndef apply(ctx): pass\n"
INSERT = "- insert: [{id: mine, name: ./mine.py}]\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.fixture
def rows(turngate, model):
    def run(*flags, **options):
        done = turngate("config", "--base-url", model.url, *flags, **options)
        assert done.returncode == 0, done.stderr
        return {row["id"]: row for row in yaml.safe_load(done.stdout)}

    return run


def test_layers_apply_in_order_and_rules_add_up(turngate, rows, home, workspace, tmp_path):
    files = [home / "profiles/own.yml", home / "config.yml", workspace / ".turngate/config.yml"]
    files += [tmp_path / "first.yml", tmp_path / "second.yml"]
    write(tmp_path / "any.py", ANY_CONFIG)
    for rank, file in enumerate(files):
        new = [] if rank else [{"insert": [{"id": "any", "name": str(tmp_path / "any.py")}]}]
        config = {"map": {f"from{later}": rank for later in range(rank, 5)}, "list": [rank]}
        rules = {"preset": "read-only", "deny": [f"bash(tool{rank} *)"]}
        write(file, [*new, {"id": "any", "config": config}, {"id": "permissions", "config": rules}])
    assert turngate("trust", "--yes").returncode == 0

    patches = ["--patch", files[3], "--patch", files[4]]
    shown = rows("--profile", "own", *patches, "--permissions", "ask")

    assert shown["any"]["config"] == {"map": {f"from{n}": n for n in range(5)}, "list": [4]}
    assert shown["permissions"]["config"] == {
        "preset": "ask",
        "deny": [f"bash(tool{n} *)" for n in range(5)],
    }
    assert shown["permissions"]["setBy"]["preset"] == [*map(str, files), "flags"]
    layers = [shown[row]["layer"] for row in ("files", "any", "permissions")]
    assert layers == ["profile", str(files[4]), "flags"]


def test_a_later_layer_cannot_drop_a_rule(serve, model, home, workspace):
    write(home / "config.yml", "- {id: permissions, config: {deny: ['bash(touch *)']}}")
    model.script(call("bash", command="touch M"))
    serve(rules={"deny": [], "allow": ["bash(touch *)"]}).run()
    assert "bash(touch *) denies" in model.tool_results()[0]
    assert not (workspace / "M").exists()


def test_a_row_may_name_an_entry_point(rows, env, tmp_path):
    site = tmp_path / "site"
    write(site / "acme_gate.py", ANY_CONFIG)
    write(site / "acme-1.0.dist-info/METADATA", "Name: acme\nVersion: 1.0\n")
    write(site / "acme-1.0.dist-info/entry_points.txt", "[turngate.plugins]\nacme = acme_gate\n")
    patch = write(tmp_path / "p.yml", "- insert: [{id: gate, name: acme, config: {at: 12:30}}]")
    shown = rows("--patch", patch, env=env | {"PYTHONPATH": str(site)})
    assert shown["gate"]["config"] == {"at": "12:30"}


@pytest.mark.parametrize("disabled", [False, True])
def test_secrets_are_masked(rows, tmp_path, disabled):
    config = {
        "apiKey": "HUSH",
        "nested": [{"db_password": 1234, "Authorization": "Bearer HUSH", "tokens": ["HUSH"]}],
        "env": {"PLAIN": "HUSH"},
        "headers": {"X-Plain": "HUSH"},
        "url": "http://me:HUSH@HUSH@127.0.0.1/v1?a=HUSH&b=HUSH",
        "clone": "http://HUSH@127.0.0.1/repo",
        "args": ["--api-key", "HUSH", "--token=HUSH", "-H", "X: HUSH", "sk-HUSH56789", "-v"],
        "more": ["Authorization: Bearer HUSH", '{"secret": "HUSH"}', "--db=pg://me:HUSH@db"],
        "command": "MY_TOKEN='HUSH HUSH' lint --password HUSH --fix",
        "maxTokens": 10,
        "author": "\x1b[2J\u202e",
    }
    write(tmp_path / "any.py", ANY_CONFIG)
    row = {"id": "any", "name": "any.py", "config": config, "disabled": disabled}
    shown = rows("--patch", write(tmp_path / "p.yml", [{"insert": [row]}]))["any"]["config"]
    assert "HUSH" not in str(shown)
    assert shown["nested"][0]["db_password"] == "***"
    assert shown["url"] == "http://me:***@127.0.0.1/v1?a=***&b=***"
    assert shown["command"] == "MY_TOKEN=*** lint --password *** --fix"
    assert (shown["maxTokens"], shown["args"][-1]) == (10, "-v")
    assert shown["author"] == config["author"]  # written as escapes, which YAML reads back


def test_a_secret_argument_is_masked_wherever_it_stands():
    rng = random.Random(3)
    plain = ["run", "-v", "--port=80", "a/b.py", "http://127.0.0.1/x"]
    secret = [["--token", "HUSH"], ["API_KEY=HUSH"], ["x://u:HUSH@h"], ["x://h?q=HUSH"]]
    for _ in range(200):
        before, after = (rng.choices(plain, k=rng.randrange(4)) for _ in range(2))
        words = [*before, *rng.choice(secret), *after]
        expected = [word.replace("HUSH", "***") for word in words]
        assert masked(words) == expected
        assert masked(" ".join(words)) == " ".join(expected)


def test_files_load_as_people_save_them(rows, tmp_path):
    clean = "# Mine\n- id: system-prompt\n  config:\n    extra: |\n      é\n      b\n" + INSERT
    for name, text in {"p.yml": clean, "mine.py": "def apply(ctx):\n    pass\n"}.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    flags = ["--patch", tmp_path / "p.yml"]
    for number, text in enumerate(["", " \r\n\r\n", "# nothing\n", "\ufeff", "---\n", "- insert:"]):
        flags += ["--patch", write(tmp_path / f"empty{number}.yml", text)]
    shown = rows(*flags)
    assert shown["system-prompt"]["config"] == {"extra": "é\nb\n"}
    assert "mine" in shown


def test_a_changed_file_applies_at_the_next_turn(serve, model, home):
    source = "import sys\ndef apply(ctx): print('version 1', file=sys.stderr)\n"
    plugin = write(home / "mine.py", source)
    config = write(home / "config.yml", INSERT + "- {id: model, config: {temperature: 0.1}}")
    client = serve()
    client.run()
    for file, old, new in [(config, "0.1", "0.2"), (plugin, "version 1", "version 2")]:
        before = file.stat()  # the same size and time, as within one tick of the clock
        file.write_text(file.read_text().replace(old, new))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert "version 2" not in client.stderr
        client.run()
    assert [request["temperature"] for request in model.requests] == [0.1, 0.2, 0.2]
    assert "version 2" in client.stderr


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
BAD_PATCHES = [
    ("- {id: modle}", "did you mean 'model'"),
    ("- {id: model, confg: {}}", "did you mean 'config'"),
    ("- {id: model, config: {maxToken: 1}}", "did you mean 'maxTokens'"),
    ("- {id: model, config: {maxTokens: many}}", "maxTokens: .*integer"),
    ("- {id: model, config: [1]}", "must be a mapping"),
    ("- {id: model, id: retry}", "'id' is there twice"),
    ("- insert: [{id: model, name: x}]", "is taken"),
    ("- insert: [{id: x, name: no_such_module}]", "No module named"),
    ("- insert: [{id: x, name: ./absent.py}]", "absent.py.*no such file"),
    ("model: x", "expected a list of rows"),
    ("- id: model\n\tconfig: {}", "line 2 has a tab"),
    ("- {id: PERMISSIONS}", "did you mean 'permissions'"),
    ("- !!bool maybe", "line 1: not a valid bool"),
    ("- !!python/name:os.system", "constructor"),
    ("- \0", "not UTF-8 text"),
    (BOMB, "over 100000 values"),
    (f"- &a {'x' * 500_000}\n" + "- *a\n" * 1000, "over 100000 values"),
    ("&a [*a]", "over 100000 values"),
    ("[" * 40 + "]" * 40, "nested over 32"),
    ("[" * 100_000, "nest"),
    ("- 1" + ":1" * 400_000, "expected a list of rows"),
    ("#" * 2**21, "at most 1 MiB"),
]
BAD_PLUGINS = [
    ("def apply(ctx:", "SyntaxError"),
    ("\nraise SystemExit(3)", "mine.py, line 2.*SystemExit"),
    ("def apply(ctx):\n    1 / 0", "mine.py, line 2.*ZeroDivisionError"),
    ("async def apply(ctx): pass", "plain `def apply"),
    ("class Config: pass\ndef apply(ctx, config): pass", "mine.py.*failed to load"),
    (WAITING, "waits for the service 'db'"),
]


def test_a_bad_file_refuses_the_turn_until_it_is_mended(serve, model, home):
    good = {write(home / "config.yml", INSERT): INSERT}
    good[write(home / "mine.py", ANY_CONFIG)] = ANY_CONFIG
    client = serve()
    for (file, content), cases in zip(good.items(), [BAD_PATCHES, BAD_PLUGINS], strict=True):
        for text, cause in cases:
            file.write_text(text)
            with pytest.raises(RpcError, match=f"config.yml.*{cause}") as refusal:
                client.run()
            assert refusal.value.code == 1004
            file.write_text(content)
            assert client.run()["reason"]["kind"] == "completed"
    assert len(model.requests) == len(BAD_PATCHES) + len(BAD_PLUGINS)


def test_a_plugin_that_could_not_be_read_is_tried_again(serve, home):
    write(home / "config.yml", INSERT)
    plugin = write(home / "mine.py", ANY_CONFIG)
    client = serve()
    plugin.write_text("#" * 2**21)
    with pytest.raises(RpcError, match="at most 1 MiB"):
        client.run()
    plugin.write_text(ANY_CONFIG)
    assert client.run()["reason"]["kind"] == "completed"


@pytest.mark.parametrize("command", [["serve"], ["run", "Go."], ["config"]], ids=lambda c: c[0])
def test_a_configuration_error_exits_2(turngate, model, model_flags, home, tmp_path, command):
    write(tmp_path / "mine.py", WAITING)
    write(home / "profiles/review.yml", "")
    cases = [
        ("--patch", write(tmp_path / "id.yml", '- {id: "modl\\e"}'), "did you mean 'model'"),
        ("--patch", tmp_path / "absent.yml", "no such file"),
        ("--profile", "reveiw", "did you mean 'review'"),
    ]
    if command != ["serve"]:  # there, a session's workspace may yet provide the service
        cases.append(("--patch", write(tmp_path / "waits.yml", INSERT), "waits for the service"))
    for flag, value, cause in cases:
        done = turngate(*command, *model_flags, flag, value)
        assert (done.returncode, done.stdout) == (2, "")
        assert str(value) in done.stderr
        assert done.stderr.count(cause) == 1
        assert "Traceback" not in done.stderr
        assert "\x1b" not in done.stderr
    assert model.requests == []
