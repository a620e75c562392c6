"""What `turngate install vscode` refuses. `.ci/check-installs` runs it in full, from a wheel."""

import json

import pytest

import turngate as package
from harness.vscode import EXTENSION

NODE = {"node": "echo v22.1.0"}
BROKEN_NPM = {"npm": "echo 'npm error: no network' >&2; exit 1"}


@pytest.mark.parametrize(
    ("programs", "flags", "message"),
    [
        ({}, [], "looked for code, codium, cursor, code-server"),
        ({"code": ""}, ["--editor", "cursor"], "looked for cursor"),
        ({"codium": ""}, [], "Node.js 20 or later, and npm. Not on PATH: node, npm."),
        (NODE, ["--vsix", "a.vsix"], "Not on PATH: npm."),
        ({"node": "echo v18.19.0", "npm": ""}, ["--vsix", "a.vsix"], "on PATH is v18.19.0"),
        (NODE | BROKEN_NPM, ["--vsix", "a.vsix"], "npm error: no network"),
        ({}, ["--vsix", "absent/a.vsix"], "a folder that exists"),
    ],
)
def test_it_says_what_it_needs(turngate, env, tmp_path, workspace, programs, flags, message):
    folder, scratch = tmp_path / "bin", tmp_path / "scratch"
    folder.mkdir()
    scratch.mkdir()
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    ours = {"PATH": str(folder), "TMPDIR": str(scratch)}
    refused = turngate("install", "vscode", *flags, env=env | ours)
    assert refused.returncode == 2 and message in refused.stderr
    assert [*scratch.iterdir(), *workspace.iterdir()] == []


def test_the_extension_has_the_version_of_the_package():
    assert json.loads((EXTENSION / "package.json").read_text())["version"] == package.__version__
