import json
import os

from harness import call


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def test_read_numbers_lines_and_bounds_its_output(serve, use, workspace):
    fill(
        workspace,
        {
            "dos": b"\xef\xbb\xbfa\r\nna\xefve\r\n",
            "empty": "",
            "binary": b"a\0b",
            "wide": "x" * 1_000_000 + "\nnext",
            "long": "".join(f"line {n}\n" for n in range(1, 1_000_001)),
            "dense": ("y" * 1000 + "\n") * 100,
        },
    )
    client = serve()

    def read(name, **options):
        return use(client, "read", file_path=name, **options)

    assert read("dos") == "1\ta\n2\tna\ufffdve"
    assert read("empty") == "[The file is empty.]"
    assert "is binary" in read("binary")
    assert "does not exist" in read("missing")
    assert "fewer than 3 lines" in read("dos", offset=3)
    assert read("wide") == f"1\t{'x' * 2000} [line cut]\n2\tnext"
    assert read("long").endswith("2000\tline 2000\n[More follows. Go on with offset=2001.]")
    assert read("long", offset=999_999, limit=2) == "999999\tline 999999\n1000000\tline 1000000"
    assert read("dense").endswith("offset=51.]")


def test_an_image_is_read_as_an_image(serve, model, workspace):
    fill(workspace, {"picture": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"})
    client = serve()
    model.script(call("read", file_path="picture"))
    client.run()
    [block] = client.events("tool/result")[0]["content"]
    assert (block["type"], block["mediaType"]) == ("image", "image/png")


def test_what_a_search_covers(serve, use, workspace, tmp_path):
    names = ["a.py", "src/b.py", "src/c.ts", ".hidden/d.py", ".git/e.py", "built/f.py", "gen.py"]
    fill(workspace, dict.fromkeys(names, "x\r\n--needle\r\n") | {".gitignore": "built\ngen.py\n"})
    fill(tmp_path, {"outside/g.py": "--needle\n", "rgrc": "--follow\n--invert-match\n"})
    (workspace / "out").symlink_to(tmp_path / "outside")
    (workspace / "g.py").symlink_to(tmp_path / "outside/g.py")
    os.mkfifo(workspace / "fifo")
    client = serve(extra_env={"RIPGREP_CONFIG_PATH": str(tmp_path / "rgrc")})

    for pattern, found in {
        "**/*.py": ".hidden/d.py a.py src/b.py",
        "*": ".gitignore .hidden/d.py a.py src/b.py src/c.ts",
        "src/*.{py,ts}": "src/b.py src/c.ts",
        "./a.*": "a.py",
        f"{workspace}/src/*.ts": "src/c.ts",
    }.items():
        assert use(client, "glob", pattern=pattern).split() == found.split()
    assert use(client, "glob", pattern="--help") == "No files match."
    assert use(client, "grep", pattern="--needle$", include="*.py").split() == [
        f"{name}:2:--needle" for name in (".hidden/d.py", "a.py", "src/b.py")
    ]
    assert use(client, "grep", pattern="x", path="src/c.ts") == "src/c.ts:1:x"
    assert use(client, "grep", pattern="absent") == "No matches."
    assert "unclosed group" in use(client, "grep", pattern="(")
    assert "cannot be searched" in use(client, "grep", pattern="x", path="fifo")
    assert "does not exist" in use(client, "grep", pattern="x", path="missing")


def test_results_are_bounded(serve, use, workspace):
    fill(workspace, {"many": "hit\n" * 500_000, "wide": "w" * 5_000_000})
    client = serve()
    lines = use(client, "grep", pattern="hit").splitlines()
    assert len(lines) == 201 and "Stopped at 200" in lines[-1]
    assert use(client, "grep", pattern="^w").startswith("wide:1:www")
    assert len(use(client, "grep", pattern="^w")) < 400


def test_a_search_tells_nothing_of_unreadable_files(serve, use, workspace):
    fill(workspace, {"secret": "token=hunter2\n", "open": "token=none\n"})
    client = serve(rules={"deny": ["read(secret)"]})
    for told in use(client, "grep", pattern="token"), use(client, "glob", pattern="*"):
        assert told.startswith("open") and "left out" in told and "secret" not in told
    assert use(client, "grep", pattern="hunter2") == use(client, "grep", pattern="hunter3")


def test_missing_ripgrep_is_named(serve, use, tmp_path):
    client = serve(extra_env={"PATH": str(tmp_path / "nothing")})
    assert "`rg` is not on the PATH" in use(client, "grep", pattern="x")


def test_the_prompt_is_short_and_says_where_it_is(serve, model, workspace):
    serve(patch=[{"id": "system-prompt", "config": {"extra": "Speak Welsh."}}]).run()
    request = model.requests[0]
    system = request["messages"][0]["content"]
    assert str(workspace) in system and "Speak Welsh." in system
    names = "read", "write", "edit", "glob", "grep", "bash"
    tools = [tool for tool in request["tools"] if tool["function"]["name"] in names]
    assert len(tools) == 6
    assert len(system + json.dumps(tools, separators=(",", ":"))) < 3700
