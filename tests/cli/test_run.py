import json
import os
import pty
import random
import select
import signal
import subprocess
import sys

import pytest

from harness import call, say, wait_until
from turngate.cli.terminal import json_line, literal, prose


@pytest.fixture
def run(turngate, model_flags):
    return lambda *arguments, **options: turngate("run", *model_flags, *arguments, **options)


@pytest.fixture
def spawn(env, workspace, model_flags):
    processes = []

    def spawn(*arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE):
        argv = ["turngate", "run", *model_flags, *arguments]
        options = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": stderr}
        processes.append(subprocess.Popen(argv, env=env, cwd=workspace, text=True, **options))
        return processes[-1]

    yield spawn
    for process in processes:
        with process:
            process.kill()


def user_messages(request):
    return [message["content"] for message in request["messages"] if message["role"] == "user"]


def test_only_the_answer_is_on_stdout(run, model, workspace, tmp_path):
    (workspace / "a.txt").write_text("hello")
    (tmp_path / "noisy.py").write_text("def apply(ctx): print('noise')")
    (tmp_path / "patch.yml").write_text("- insert: [{id: noisy, name: ./noisy.py}]")
    model.script(call("read", file_path="a.txt"), say("é漢😀\x1b[2J"))

    done = run("--patch", tmp_path / "patch.yml", "-", input="\ufeffRead it")

    assert (done.returncode, done.stdout) == (0, "é漢😀\\x1b[2J\n")
    assert "> read a.txt" in done.stderr
    assert user_messages(model.requests[0])[-1] == "Read it"


def test_json_is_every_event_and_nothing_else(run, model):
    model.script(say("a\x9b\u2028b"))
    done = run("--json", "Go")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(len(events)))
    messages = [event["data"] for event in events if event["type"] == "assistant/message"]
    assert messages[0]["content"][0]["text"] == "a\x9b\u2028b"
    assert [event["type"] for event in events].count("turn/end") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "prompt is empty"),
        (["--until", "", "Go"], "it is empty"),
        (["--timeout", "nan", "Go"], "seconds above 0"),
        (["--output-schema", "absent.json", "Go"], "absent.json"),
        (["--resume", "nobody", "Go"], "nobody"),
        (["--continue", "Go"], "no session to continue"),
        (["--patch", "absent.yml", "Go"], "absent.yml"),
    ],
)
def test_bad_usage_exits_2(run, arguments, cause):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_continue_and_resume(run, model, tmp_path):
    first = run("one").stderr.split()[-1]
    run("two")
    run("elsewhere", cwd=tmp_path)
    run("--continue", "three")
    assert {"one", "two", "elsewhere"} & set(user_messages(model.requests[-1])) == {"two"}
    run("--resume", first, "four")
    assert {"one", "two", "elsewhere"} & set(user_messages(model.requests[-1])) == {"one"}


def test_until_holds_the_turn_open_and_hides_keys(run, model, env, workspace):
    (workspace / ".env").write_text("sk-not-a-real-key")
    model.script(say("Done?"), call("write", file_path="M", content=""), say("Done."))
    command = 'sleep 300 & echo "<$TURNGATE_API_KEY>"; cat .env; test -e M'
    keyed = env | {"TURNGATE_API_KEY": "sk-not-a-real-key"}

    done = run("--permissions", "full-access", "--until", command, "Go", env=keyed)

    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert user_messages(model.requests[1])[-1].endswith("<>\n[TURNGATE_API_KEY]")


def test_until_that_never_passes_exits_1(run, model):
    done = run("--until", "false", "--max-continuations", 2, "Go")
    assert (done.returncode, len(model.requests)) == (1, 3)
    assert "(limit)" in done.stderr


def test_the_flag_named_for_a_denied_call_allows_it(run, model, workspace):
    for made, preset, marker in [
        (call("write", file_path="M", content=""), "workspace-write", "M"),
        (call("bash", command="touch N"), "full-access", "N"),
    ]:
        model.script(made)
        assert f"--permissions {preset} allows it" in run("Go").stderr
        assert not (workspace / marker).exists()
        model.script(made)
        run("--permissions", preset, "Go")
        assert (workspace / marker).exists()


def test_approvals_on_a_terminal(spawn, model, workspace):
    model.script(
        call("write", file_path="a", content="new\x1b[8m\n"),
        call("bash", command="touch M #\r\x1b[2Kls \u202e\nAllow"),
    )
    ours, theirs = pty.openpty()
    os.write(ours, b"y\ny\n")  # typed ahead, before there was anything to see
    process = spawn("Go", stdin=theirs, stderr=theirs)
    screen = b""
    for count, answer in enumerate([b"y\n", b"use ls\n"], 1):
        while screen.count(b"say what to do") < count:
            assert select.select([ours], [], [], 30)[0], screen
            screen += os.read(ours, 65536)
        os.write(ours, answer)

    assert process.communicate()[0] == "done\n"
    os.close(ours), os.close(theirs)
    assert os.listdir(workspace) == ["a"]
    assert "use ls" in model.tool_results()[1]
    assert rb"| +new\x1b[8m" in screen
    assert rb"| command: touch M #\r\x1b[2Kls \u202e" + b"\r\n  |   Allow" in screen
    assert b"\x1b[2K" not in screen and b"\x1b[8m" not in screen


@pytest.mark.parametrize("during", ["tool", "until"])
def test_ctrl_c_ends_the_turn_and_its_command(spawn, model, workspace, during):
    command = "echo $$ > p.tmp; mv p.tmp pid; exec sleep 300"
    model.script(call("bash", command=command) if during == "tool" else say("Done?"))
    process = spawn("--json", "--permissions", "full-access", "--until", command, "Go")
    wait_until((workspace / "pid").exists)

    process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate()

    assert process.returncode == 130
    assert "Traceback" not in stderr
    ends = [e for e in map(json.loads, stdout.splitlines()) if e["type"] == "turn/end"]
    assert [end["data"]["reason"]["kind"] for end in ends] == ["aborted"]
    with pytest.raises(ProcessLookupError):
        os.kill(int((workspace / "pid").read_text()), 0)


def test_a_reader_that_leaves_ends_the_run_quietly(spawn):
    process = spawn("--json", "Go")
    process.stdout.close()
    assert "Traceback" not in process.stderr.read()
    assert process.wait() == 128 + signal.SIGPIPE


def test_the_arguments_import_nothing_slow(env):
    code = "import sys, turngate.cli.run; print({'asyncio', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], env=env) == b"set()\n"


def test_no_text_keeps_a_control_character():
    chance = random.Random(1)
    alphabet = [*map(chr, range(0xA1)), *"\r\n\u202e\u200b\u2028漢😀"]
    for _ in range(500):
        text = "".join(chance.choices(alphabet, k=20))
        assert literal(text).replace("\t", "").isprintable()
        assert json.loads(json_line(text)) == text
        for shown in (prose(text).replace("\r\n", ""), json_line(text)):
            assert not [c for c in shown if (c < " " or "\x7f" <= c <= "\x9f") and c not in "\n\t"]


def test_piped_input_follows_the_prompt(run, model):
    run("Review", input="a diff\n")
    assert user_messages(model.requests[0])[-1] == "Review\n\n<stdin>\na diff\n</stdin>"
    refused = run("Review", input="x" * (4 * 2**20 + 1))
    assert (refused.returncode, len(model.requests)) == (2, 1)
    assert "4 MiB" in refused.stderr


def test_an_idle_stdin_is_left_out_unless_it_is_asked_for(spawn, model):
    idle = spawn("Idle", stdin=subprocess.PIPE)
    late = spawn("--stdin", "Late", stdin=subprocess.PIPE)
    assert "left out" in idle.stderr.readline()
    assert idle.wait() == 0
    assert "Waiting" in late.stderr.readline()
    late.communicate("at last")
    assert "at last" in user_messages(model.requests[-1])[-1]


def test_a_slow_pipeline_is_waited_for(model, model_flags, env, workspace):
    script = '(sleep 4.5; echo at last) | turngate run "$@" Why?'
    argv = ["bash", "-c", script, "-", *model_flags]
    subprocess.run(argv, env=env, cwd=workspace, capture_output=True, check=True)
    assert "at last" in user_messages(model.requests[-1])[-1]


def test_output_schema(run, model, workspace):
    schema = workspace / "schema.json"
    schema.write_text('\ufeff{"type": "object", "required": ["n"]}\r\n')
    model.script(say('```json\n{"n": 1}\n```'))
    assert run("--output-schema", schema, "Go").stdout == '{"n":1}\n'
    never = run("--output-schema", schema, "Go")
    assert (never.returncode, never.stdout) == (1, "")
    for bad in ("", "[]", '{"type": "nothing"}'):
        schema.write_text(bad)
        refused = run("--output-schema", schema, "Go")
        assert refused.returncode == 2 and "schema" in refused.stderr.lower()


def test_timeout_ends_the_turn(run, model):
    model.script(call("bash", command="sleep 300"))
    done = run("--permissions", "full-access", "--timeout", 2, "Go")
    assert done.returncode == 1
    assert "--timeout of 2 s passed" in done.stderr


def test_a_piped_run_does_not_import_rich(run, env):
    imports = run("Go", env=env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "asyncio" in imports and "rich" not in imports
