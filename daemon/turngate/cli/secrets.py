"""Keeps keys out of the log, the trace and the doctor's report, whoever's text holds them."""

import json
import re
from collections.abc import Iterable, Mapping

from turngate.cli.masking import MASK, TOKEN_SHAPE

_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.I)
_TOKEN = re.compile(rf"(?:\b|(?<=\\[nrt])){TOKEN_SHAPE}")  # also after an escape in JSON
_URL_PASSWORD = re.compile(r'(://[^\s/:"\\]*:)[^\s/"\\]+@')
_MIN_LENGTH = 8  # a placeholder such as "ollama" is an ordinary word

# For the whole process: one client's key can turn up in what another is sent.
_known: dict[str, str] = {}


def remember(env: Mapping[str, str], variables: Iterable[str] = ()) -> None:
    """The values of `variables`, and of every variable that is named like a secret."""
    global _known
    found = {
        form: f"[{name}]"
        for name in {*variables, *filter(_SECRET_VARIABLE.search, env)}
        if len(value := env.get(name, "").strip()) >= _MIN_LENGTH
        for form in (value, json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1])
    }
    # A new table, since the log's thread reads it. Longest first: one key may hold another.
    _known = dict(sorted((_known | found).items(), key=lambda pair: -len(pair[0])))


def hide_known(text: str) -> str:
    for value, name in _known.items():
        text = text.replace(value, name)
    return text


def hide(text: str) -> str:
    """Without the remembered values, and whatever else has the shape of a key."""
    return _URL_PASSWORD.sub(rf"\1{MASK}@", _TOKEN.sub(MASK, hide_known(text)))
