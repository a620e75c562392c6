"""A page of `session/list` among 10,000 sessions, each of 3 turns and about 1.5 kB of text."""

import itertools
import random

from _rig import median_ms, pinging, report, rig, timed

from harness.stores import filling, turn

chance = random.Random(1)
WORDS = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(3, 9))) for _ in range(5000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(10, 5010)))


def words(count):
    return " ".join(chance.choices(WORDS, cum_weights=ZIPF, k=count))


with rig() as bench:
    with filling(bench.home) as add:
        for n in range(10_000):
            rare = " needle 数据" if n % 1000 == 0 else ""
            turns = (turn(t, f"Please {words(15)}{rare}", words(55)) for t in (1, 2, 3))
            add(bench.folder / f"project{n % 100}", itertools.chain(*turns), words(5))
    client = bench.serve()
    with pinging(client, "while indexing"):
        first, _ = timed(client.call, "session/list", query="needle")
        report("first search, which indexes everything", first)
    deep = None
    for _ in range(9):
        deep = client.call("session/list", limit=1000, cursor=deep)["cursor"]
    for name, params in {
        "first page": {},
        "page after 9,000": {"cursor": deep},
        "with cwd": {"cwd": str(bench.folder / "project7")},
        "a word in 10 sessions": {"query": "needle"},
        "a word in every session": {"query": "please"},
        "two words and cwd": {"query": "please needle", "cwd": str(bench.folder / "project0")},
        "two CJK characters": {"query": "数据"},
        "two common letters": {"query": "et"},
        "one common letter": {"query": "y"},
    }.items():
        assert client.call("session/list", **params)["sessions"]
        report(f"session/list, {name}", median_ms(client.call, "session/list", **params), goal=20)
