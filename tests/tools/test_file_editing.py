import os

import pytest

from harness import call


def test_bytes_outside_an_edit_stay(serve, use, workspace):
    client = serve()
    cases = [
        (b"a\r\nb\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\n"),
        (b"a\r\nb\nc\rd", "b", "B\nB", b"a\r\nB\nB\nc\rd"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nC", b"a\r\nb\nC\r\n"),
        (b"\xef\xbb\xbfn=1\r\n", "n=1", "n=2", b"\xef\xbb\xbfn=2\r\n"),
        (b"all:\n\tcc a.c\n", "cc a.c", "cc b.c", b"all:\n\tcc b.c\n"),
        (b"x\r\n" * 50_000 + b"end", "end", "a\nb", b"x\r\n" * 50_000 + b"a\r\nb"),
    ]
    for index, (before, old, new, after) in enumerate(cases):
        (path := workspace / f"{index}.txt").write_bytes(before)
        told = use(client, "edit", file_path=path.name, old_string=old, new_string=new)
        assert (told, path.read_bytes()) == (f"Edited {path.name}.", after)


def test_write_makes_folders_and_follows_the_file(serve, use, workspace):
    client = serve()
    assert use(client, "write", file_path="a/b/new", content="é\n") == "Created a/b/new."
    assert (workspace / "a/b/new").read_text() == "é\n"
    (workspace / "dos").write_bytes(b"\xef\xbb\xbfa\r\n")
    use(client, "write", file_path="dos", content="b\nc\n")
    assert (workspace / "dos").read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


def test_what_cannot_be_changed_safely_is_refused(serve, use, workspace):
    contents = {
        "latin": (b"n=1\n# na\xefve\n", "not UTF-8"),
        "utf16": ("n=1\n".encode("utf-16"), "not UTF-8"),
        "bare-utf16": ("n=1\n".encode("utf-16-le"), "not UTF-8"),
        "huge": (b"n=1" + b"\n" * (16 << 20), "limit is 16 MiB"),
    }
    client = serve()
    for name, (data, why) in contents.items():
        (workspace / name).write_bytes(data)
        assert why in use(client, "edit", file_path=name, old_string="1", new_string="2")
        assert why in use(client, "write", file_path=name, content="x")
        assert (workspace / name).read_bytes() == data
    os.mkfifo(workspace / "fifo")
    (workspace / "loop").symlink_to("loop")
    for name, why in {"fifo": "regular file", "loop": "regular file", ".": "folder"}.items():
        assert why in use(client, "write", file_path=name, content="x")
        assert why in use(client, "read", file_path=name)
    assert "NUL" in use(client, "read", file_path="a\0b")


def test_a_large_edit_is_made_only_if_an_approval_can_carry_it(serve, use, workspace):
    client = serve(preset="ask")
    client.approve()
    (workspace / "plain").write_text("1" + "a" * (15 << 20))
    (workspace / "escaped").write_text("1" + "\x1b" * (3 << 20))  # six bytes each, as JSON
    change = {"old_string": "1", "new_string": "2"}
    assert "31 MiB together" in use(client, "edit", file_path="escaped", **change)
    assert use(client, "edit", file_path="plain", **change) == "Edited plain."
    [approval] = client.params("approval/request")
    assert approval["diff"]["newText"] == (workspace / "plain").read_text()


def test_a_miss_or_an_ambiguity_is_explained(serve, use, workspace):
    (workspace / "Makefile").write_text("all:\n\tcc a.c\nother:\n\tcc a.c\n")
    client = serve()

    def edit(old, **more):
        return use(client, "edit", file_path="Makefile", old_string=old, new_string="ld", **more)

    miss = edit("other:\n    cc a.c")
    assert "only in whitespace, at line 4" in miss and r"'\tcc a.c'" in miss
    assert "'other:'" in edit("othre:")
    assert "at lines 2, 4" in edit("cc")
    assert edit("cc", replace_all=True) == "Made 2 replacements in Makefile."


def test_a_failed_edit_shows_nothing_of_an_unreadable_file(serve, use, workspace):
    (workspace / "secret").write_text("token = hunter2\n")
    client = serve(rules={"deny": ["read(secret)"]})
    told = use(client, "edit", file_path="secret", old_string="token = hunter3", new_string="x")
    assert "read(secret)" in told and "hunter2" not in told


def test_mode_and_links_stay(serve, use, workspace):
    for name in "real", "first":
        (workspace / name).write_text("one two\n")
        (workspace / name).chmod(0o751)
        os.utime(workspace / name, (1, 1))
    (workspace / "link").symlink_to("real")
    os.link(workspace / "first", workspace / "second")
    client = serve()
    for edited, other in ("link", "real"), ("first", "second"):
        for old, new, result in ("one", "eleven", "eleven two\n"), ("eleven ", "", "two\n"):
            use(client, "edit", file_path=edited, old_string=old, new_string=new)
            assert (workspace / other).read_text() == result
        status = (workspace / other).stat()
        assert status.st_mode & 0o777 == 0o751 and status.st_mtime > 1
    assert (workspace / "link").is_symlink()
    assert sorted(os.listdir(workspace)) == ["first", "link", "real", "second"]


def test_a_link_out_of_the_workspace_is_judged_by_its_target(serve, use, workspace):
    (outside := workspace.parent / "outside").write_text("a\n")
    (workspace / "link").symlink_to(outside)
    client = serve(preset="workspace-write")
    client.approve("deny")
    use(client, "edit", file_path="link", old_string="a", new_string="b")
    diff = client.params("approval/request")[0]["diff"]
    assert (diff["path"], diff["oldText"], diff["newText"]) == (str(outside), "a\n", "b\n")
    assert outside.read_text() == "a\n"


def test_a_file_that_changed_since_it_was_seen_is_refused(serve, use, workspace):
    (path := workspace / "f").write_text("a\n")
    client = serve()
    use(client, "read", file_path="f")
    path.write_text("a\nthe user's\n")
    assert "has changed" in use(client, "write", file_path="f", content="b\n")
    assert "has changed" in use(client, "edit", file_path="f", old_string="a", new_string="b")
    use(client, "read", file_path="f")
    use(client, "edit", file_path="f", old_string="a", new_string="b")
    use(client, "edit", file_path="f", old_string="b", new_string="c")
    assert path.read_text() == "c\nthe user's\n"


def test_an_amended_text_has_not_been_seen(serve, use, workspace):
    client = serve(preset="ask")
    client.approve(newText="the user's\n")
    use(client, "write", file_path="f", content="a\n")
    client.approve()
    assert "has changed" in use(client, "write", file_path="f", content="b\n")
    assert (workspace / "f").read_text() == "the user's\n"


@pytest.mark.parametrize("meanwhile", ["edited", "created", "redirected"])
def test_a_change_during_the_approval_is_noticed(serve, model, workspace, meanwhile):
    (folder := workspace / "sub").mkdir()
    if meanwhile != "created":
        (folder / "f").write_text("a\n")
    client = serve(preset="ask")
    model.script(call("write", file_path="sub/f", content="b\n"))
    turn = client.start_turn()
    request = client.wait_for("approval/request")
    if meanwhile == "redirected":
        folder.symlink_to(folder.rename(workspace.parent / "elsewhere"))
    else:
        (folder / "f").write_text("a\nmore\n")
    client.respond(request, {"decision": "allow"})
    turn.result(30)
    assert model.tool_results()[0].startswith("Error:")
    assert (folder / "f").read_text().startswith("a\n")


def test_a_write_that_runs_out_of_room_loses_nothing(serve, use, workspace):
    # The limit on file size binds only while the tool runs, so the log can still grow.
    client = serve(
        patch=[{"id": "checkpoints", "disabled": True}],
        plugin="""
        from resource import RLIMIT_FSIZE, getrlimit, setrlimit

        def apply(ctx):
            @ctx.on(EXECUTE)
            async def with_little_room(call, next):
                usual = getrlimit(RLIMIT_FSIZE)
                setrlimit(RLIMIT_FSIZE, (1000, usual[1]))
                try:
                    return await next(call)
                finally:
                    setrlimit(RLIMIT_FSIZE, usual)
        """,
    )
    for name in "plain", "linked":
        (workspace / name).write_text("precious\n")
    os.link(workspace / "linked", workspace / "twin")
    for name in "plain", "linked", "new":
        assert "cannot write" in use(client, "write", file_path=name, content="x" * 5000)
    left = {path.name: path.read_text() for path in workspace.iterdir()}
    assert left == dict.fromkeys(["plain", "linked", "twin"], "precious\n")
