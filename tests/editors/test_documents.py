"""Unsaved text: what tools see of it, and how they change it."""

import random

import pytest

from harness import call, calls
from turngate.server.editors.buffer_text import ENCODINGS, Text, visible_length


def at(line, character):
    return {"line": line, "character": character}


class Editor:
    """Keeps its own text, and applies edits in UTF-16 as an editor does."""

    def __init__(self, client):
        self.client, self.texts, self.version = client, {}, 0
        client.handlers["workspace/applyEdit"] = self.apply

    def open(self, path, text):
        self.texts[path.as_uri()] = text
        item = {"uri": path.as_uri(), "version": self.version, "text": text}
        self.client.notify("textDocument/didOpen", textDocument=item)
        self.client.call("hook/list")

    def type(self, path, text):
        self.texts[path.as_uri()] = text
        self._changed(path.as_uri(), {"text": text})
        self.client.call("hook/list")

    def _changed(self, uri, change):
        self.version += 1
        item = {"uri": uri, "version": self.version}
        self.client.notify("textDocument/didChange", textDocument=item, contentChanges=[change])

    def apply(self, params):
        [change] = params["edit"]["documentChanges"]
        [edit], uri = change["edits"], change["textDocument"]["uri"]
        lines = [f"{line}\n".encode("utf-16-le") for line in self.texts[uri].split("\n")]
        start, end = (
            len(b"".join(lines[: each["line"]])) + 2 * each["character"]
            for each in (edit["range"]["start"], edit["range"]["end"])
        )
        data = b"".join(lines)[:-2]
        data = data[:start] + edit["newText"].encode("utf-16-le") + data[end:]
        self.texts[uri] = data.decode("utf-16-le")
        self._changed(uri, {"range": edit["range"], "text": edit["newText"]})
        return {"applied": True}


@pytest.fixture
def editor(serve):
    return Editor(serve())


@pytest.fixture
def use(model):
    def use(editor, name, **arguments):
        model.script(call(name, **arguments))
        editor.client.run()
        return model.tool_results()[-1]

    return use


def test_a_buffer_that_was_never_saved_is_read_searched_and_edited(editor, model, workspace):
    path = workspace / "src" / "new.py"
    editor.open(path, "\f\u2028\na😀b = 1\n")
    stops = []
    editor.client.hook("agent/turn-stopping", lambda p: stops.append(p) or {"kind": "stop"})
    model.script(
        calls(
            ("glob", {"pattern": "*.py"}),
            ("grep", {"pattern": "b = ", "path": "src/new.py"}),
            ("edit", {"file_path": "src/new.py", "old_string": "😀b", "new_string": "😀Xb"}),
            ("read", {"file_path": "src/new.py"}),
        )
    )
    editor.client.run()
    listed, found, edited, read = model.tool_results()
    assert (listed, found) == ("src/new.py", "src/new.py:2:a😀b = 1")
    assert "not on disk" in edited and "2\ta😀Xb = 1" in read and "unsaved" in read
    [request] = editor.client.params("workspace/applyEdit")
    assert request["edit"]["documentChanges"] == [
        {
            "textDocument": {"uri": path.as_uri(), "version": 0},
            "edits": [{"range": {"start": at(1, 3), "end": at(1, 3)}, "newText": "X"}],
        }
    ]
    assert stops[0]["payload"]["unsavedFiles"] == [str(path)]
    assert not path.parent.exists()
    called = editor.client.events("tool/call")
    assert (called[0]["title"], called[0].get("path")) == ("glob *.py", None)
    assert (called[2]["title"], called[2]["path"]) == ("edit src/new.py", str(path))


def test_the_disk_wins_over_a_clean_buffer(editor, use, workspace):
    saved = [b"old\n", b"\xef\xbb\xbfold\r\n", b"old", b"\xe9\n", None]
    for number, data in enumerate(saved):
        path = workspace / f"{number}.txt"
        if data:
            path.write_bytes(data)
        editor.open(path, {b"\xe9\n": "é\n", None: "\n"}.get(data, "old\n"))
        path.write_text("sed\n")
        result = use(editor, "edit", file_path=path.name, old_string="sed", new_string="new")
        assert (result, path.read_text()) == (f"Edited {path.name}.", "new\n")


def test_a_conflict_lasts_until_the_editor_reloads(editor, use, workspace):
    (path := workspace / "a").write_text("one\n")
    editor.open(path, "one\n")
    editor.type(path, "mine\n")
    path.write_text("theirs\n")
    assert "conflict" in use(editor, "read", file_path="a")
    assert "conflict" in use(editor, "write", file_path="a", content="x")
    assert "conflict" in use(editor, "grep", pattern="mine")
    assert path.read_text() == "theirs\n"
    editor.type(path, "theirs\n")
    editor.type(path, "theirs, and more\n")
    assert use(editor, "read", file_path="a").startswith("1\ttheirs, and more")
    path.write_text("theirs, and more\n")
    editor.client.notify("textDocument/didSave", textDocument={"uri": path.as_uri()})
    assert use(editor, "read", file_path="a") == "1\ttheirs, and more"


def test_a_refused_edit_never_reaches_the_disk(editor, use, workspace):
    (path := workspace / "a").write_text("saved\n")
    editor.open(path, "unsaved\n")
    for answer in ({"applied": False, "failureReason": "read-only"}, None):
        editor.client.handlers["workspace/applyEdit"] = lambda _, answer=answer: answer
        assert "refused the edit" in use(editor, "write", file_path="a", content="x")
    assert path.read_text() == "saved\n"


def test_typing_during_an_approval_is_not_overwritten(serve, use, workspace):
    editor = Editor(serve(preset="ask"))
    (path := workspace / "a").write_text("saved\n")
    editor.open(path, "saved\n")
    editor.client.handlers["approval/request"] = lambda _: (
        editor.type(path, "typed\n") or {"decision": "allow"}
    )
    assert "changed while" in use(editor, "write", file_path="a", content="x")
    assert (path.read_text(), editor.texts[path.as_uri()]) == ("saved\n", "typed\n")


def test_searches_keep_their_rules_for_buffers(serve, use, workspace):
    editor = Editor(serve(rules={"deny": ["read(secret.py)"]}))
    (workspace / ".ignore").write_text("built.py\n")
    (workspace / "a.py").write_text("word on disk\n")
    for name in ("a.py", "b.txt", "secret.py", "built.py", "../outside.py"):
        editor.open((workspace / name).resolve(), "word typed\n")
    found = use(editor, "grep", pattern="word", include="*.py").splitlines()
    assert found == ["a.py:1:word typed", "[Any files that you may not read freely were left out.]"]


def test_buffers_apply_where_their_editor_covers_and_go_with_it(shared, use, workspace):
    (path := workspace / "a").write_text("disk\n")
    script, stranger = Editor(shared()), Editor(shared())
    stranger.open(path, "stranger\n")
    first, second = (Editor(shared(initialize=False)) for _ in range(2))
    for each in (first, second):
        folders = {"workspaceFolders": [{"uri": workspace.as_uri()}]}
        each.client.initialize(folders, coverWorkspace=True)
    first.open(path, "first\n")
    assert use(script, "read", file_path="a").startswith("1\tfirst")
    second.open(path, "second\n")
    assert "two editors" in use(script, "read", file_path="a")
    first.client.close()
    second.client.close()
    assert use(script, "read", file_path="a") == "1\tdisk"


def test_a_rewind_leaves_unsaved_work_alone(editor, use, workspace):
    path = workspace / "a"
    use(editor, "write", file_path="a", content="agent\n")
    editor.open(path, "agent\nand me\n")
    result = editor.client.call("session/rewind", sessionId=editor.client.session, turn=1)
    assert (result["conflicts"], path.read_text()) == ([str(path)], "agent\n")


def test_the_position_encoding_is_negotiated(serve, use, workspace):
    editor = Editor(serve(initialize=False))
    offer = {"general": {"positionEncodings": ["utf-16", "utf-8"]}}
    reply = editor.client.call("initialize", capabilities=offer)
    assert reply["capabilities"]["positionEncoding"] == "utf-8"
    editor.open(path := workspace / "a", "a😀b")
    editor._changed(path.as_uri(), {"range": {"start": at(0, 5), "end": at(0, 5)}, "text": "X"})
    assert use(editor, "read", file_path="a").startswith("1\ta😀Xb\n")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("endings", [["\n", "\r\n"], ["\r"]])
def test_any_text_is_reached_by_its_edit(encoding, endings):
    rng, pieces = random.Random(6), ["a", "é", "😀", "\f", "\u2028", *endings]
    text = Text(old := endings[0], encoding)
    for _ in range(1000):
        start, end = sorted(rng.randint(0, len(old)) for _ in range(2))
        new = old[:start] + "".join(rng.choices(pieces, k=rng.randint(0, 8))) + old[end:]
        edit = text.edit_between(old, new)
        text.replace(edit["range"], edit["newText"])
        assert (str(text), text.visible_length) == (new, visible_length(new))
        old = new
