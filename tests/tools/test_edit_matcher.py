import random
import re

import pytest

from turngate.api import ToolError
from turngate_plugins.tools.capture import Capture
from turngate_plugins.tools.matching import replace


def plain(text):
    return text.replace("\r\n", "\n")


@pytest.mark.parametrize("seed", range(4))
def test_an_edit_changes_the_match_and_nothing_else(seed):
    rng = random.Random(seed)
    for _ in range(1500):
        endings = rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        units = rng.choices([*"ab \t😀", "\rx", *endings, *endings], k=rng.randint(1, 20))
        start = rng.randrange(len(units))
        stop = rng.randint(start + 1, len(units))
        text, before, after = "".join(units), "".join(units[:start]), "".join(units[stop:])
        old = plain("".join(units[start:stop]))
        new = "".join(rng.choices("abZ\n", k=rng.randint(0, 5)))
        if old == new:
            continue

        result, count = replace(text, old, new, everywhere=True)
        assert (plain(result), count) == (plain(text).replace(old, new), plain(text).count(old))
        if "\n" in text and len(endings) == 1:
            assert set(re.findall("\r?\n", result)) <= set(endings)

        if len(re.findall(f"(?={re.escape(old)})", plain(text))) > 1:
            with pytest.raises(ToolError, match="more than once"):
                replace(text, old, new)
        else:
            assert replace(text, old, new) == (result, 1)
            assert result.startswith(before) and result.endswith(after)


def test_a_miss_is_always_explained():
    rng = random.Random(0)
    for _ in range(2000):
        text, old = ("".join(rng.choices("ab \t\n", k=rng.randint(0, n))) for n in (20, 8))
        if old not in text:
            with pytest.raises(ToolError, match="not found"):
                replace(text, old, "Z")


def test_a_capture_does_not_depend_on_how_the_bytes_arrive():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices("aé漢😀\n", k=rng.randint(0, 40)))
        data, capture, live = text.encode(), Capture(20), ""
        while data:
            size = rng.randint(1, 30)
            live, data = live + capture.add(data[:size]), data[size:]
        cut = f"{text[:10]}\n[{len(text) - 20} characters left out]\n{text[-10:]}"
        assert (live, capture.finish()) == (text, cut if len(text) > 20 else text)
