import random

import pytest

from turngate_protocol.errors import TurngateError
from turngate_protocol.framing import FRAMINGS, HeaderFraming


@pytest.mark.parametrize("name", FRAMINGS)
@pytest.mark.parametrize("seed", range(20))
def test_any_split_gives_the_same_frames(name, seed):
    rng = random.Random(seed)
    framing = FRAMINGS[name](limit=60)
    bodies = [("x" + "é漢😀 " * rng.randrange(10)).encode() for _ in range(30)]
    stream = b"".join(map(framing.encode, bodies))
    cuts = [0, *sorted(rng.sample(range(len(stream)), rng.randrange(300))), len(stream)]
    frames = [f for a, b in zip(cuts, cuts[1:], strict=False) for f in framing.feed(stream[a:b])]  # noqa: RUF007
    seen = ["refused" if isinstance(frame, TurngateError) else frame for frame in frames]
    assert seen == [body if len(body) <= 60 else "refused" for body in bodies]


def test_headers_come_in_any_case_and_order():
    stream = b"Content-Type: x\r\ncontent-LENGTH:2\r\n\r\n{}\r\nContent-Length: 1\n\n1"
    assert list(HeaderFraming().feed(stream)) == [b"{}", b"1"]
