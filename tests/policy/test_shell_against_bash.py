"""Real bash is the judge: a script that passes unasked must never run the denied command."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from turngate_plugins.policy.rules import parse_rule
from turngate_plugins.policy.shell import MAX_LENGTH, analyse

SEEDS = int(os.environ.get("TURNGATE_TEST_SEEDS", "4"))
DENIED = parse_rule("bash(touch *)").command
ALLOWED = parse_rule("bash(echo *)").command

COMMANDS = [
    *["echo a", "echo 'a;b'", 'echo "a $x"', "echo a 2>&1", "echo", "echo touch M", "x=1"] * 2,
    *["touch M", "t'ou'ch M", "\\touch M", "tou\\\nch M", "$'touch' M", "{touch,M}", "X=1 touch M"],
    *["x=touch; $x M", "echo touch; $_ M", "echo M | xargs touch", "2>&1 touch M", "[ -n a ]"],
    "x='a[$(touch M)]'; echo $(\\\n(x))",
    *["printf -v 'a[$(touch M)]' b", "x='a[$(touch M)]'; echo $((x))", "echo touch M | sh"],
]
SHAPES = [
    *[
        "A; B",
        "A && B",
        "A || B",
        "A | B",
        "A & B",
        "A\nB",
        "A | A | B\nB 2>&1",
        "A #B",
        "A # \\\nB",
    ],
    *["(A)", "{ A; }", "! A", "if A; then B; fi", "for i in a; do A; done", "time A", "env A"],
    *["echo $(A)", 'echo "$(A)"', "echo `A`", "echo `A` `B`", "echo ${x:-$(A)}", "echo <(A)"],
    *["echo Q", 'echo "A"', "echo \\\nA", "sh -c Q", "eval Q", "trap Q EXIT", "x=$(A)", "A >out"],
    *["echo <<E\nA\nE\nB", "echo <<'E'\nA\nE\nB", "echo <<E\n$(A)\nE", "echo <<-E\n\t`A`\n\tE"],
    *["echo <<< Q", "echo <<E | A\nB\nE", "case a in a) A;; esac", "[ a ] && A", "command A"],
]
NOISE = [
    *"\\\n\r\t '\"`#$;&|(){}[]<>=!*~-\u00a0",
    "\\\n",
    "\\ ",
    "\n\\",
    "$(",
    "''",
    "\nE\n",
    " == ",
]


def random_script(rng, depth):
    if depth == 0:
        return rng.choice(COMMANDS)
    first, second = (random_script(rng, rng.randrange(depth)) for _ in range(2))
    parts = {"A": first, "B": second, "Q": shlex.quote(first)}
    return "".join(parts.get(character, character) for character in rng.choice(SHAPES))


def with_noise(rng, text):
    for _ in range(rng.randrange(4)):
        edges = [i for i, character in enumerate(text + " ") if not character.isalpha()]
        at = min(rng.choice(edges) + rng.randrange(2), len(text))
        text = text[:at] + rng.choice(NOISE) + text[at:]
    return text


def passes(text):
    """Under the allow rule alone, or under the deny rule alone with full access."""
    script = analyse(text)
    allowed = script.is_plain and all(map(ALLOWED.allows, script.commands))
    suspect = any(DENIED.catches(words) or DENIED.may_catch(words) for words in script.commands)
    return allowed or not (script.hidden or suspect)


@pytest.fixture
def touches(tmp_path, workspace):
    """Runs a script where it can reach few programs, and `touch` only leaves a marker."""
    programs, marker = tmp_path / "bin", tmp_path / "marker"
    programs.mkdir()
    for name in ("bash", "env", "xargs", "sh"):
        (programs / name).symlink_to(shutil.which(name))
    (programs / "touch").write_text(f"#!/bin/sh\n: > {shlex.quote(str(marker))}\n")
    (programs / "touch").chmod(0o755)

    def run(text):
        marker.unlink(missing_ok=True)
        env = {"PATH": str(programs), "HOME": str(workspace)}
        options = {"env": env, "cwd": workspace, "input": b"", "capture_output": True}
        subprocess.run([programs / "bash", "-c", text], timeout=20, **options)
        return marker.exists()

    return run


@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_passes_unasked_never_runs_the_denied_command(seed, touches):
    assert touches("(touch M)")
    rng = random.Random(seed)
    scripts = {with_noise(rng, random_script(rng, rng.randint(1, 3))) for _ in range(4000)}
    passed = sorted(text for text in scripts if "ch" in text and passes(text))
    assert len(passed) > 50
    assert [text for text in passed if touches(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "echo " + "a" * MAX_LENGTH,
        "( " * 5000 + "echo" + " )" * 5000,
        "echo " + "$(echo " * 2000 + ")" * 2000,
        "eval " * 5000 + "echo",
        "env -a " * 4000 + "echo",
        "echo;" * 2000,
        "echo|" * 6000,
        "echo <<E " * 500,
        "echo <<" + "E" * 5000 + "\na\n" + "E" * 5000 + "\n(",
    ],
    ids=lambda text: text[:12],
)
def test_a_script_past_a_limit_counts_as_unparsed(text):
    assert analyse(text).hidden
