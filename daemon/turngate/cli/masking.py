"""Hides the secrets in a plugin's configuration, so that it can be shown and shared."""

import re

MASK = "***"

_SECRET_NAME = re.compile(
    r"key|token|secret|passw|passphrase|pwd|auth(?!or(?!i[sz]))|credential|cookie|bearer", re.I
)
_SECRET_MAPS = ("env", "headers")
_SECRET_FLAGS = ("-H", "--header", "-u", "--user", "--pass")
TOKEN_SHAPE = r"(?:sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)[\w.-]{8,}"
_KNOWN_TOKEN = re.compile(rf"\b{TOKEN_SHAPE}")
_URL_USER = re.compile(r"(?<=://)(?:([^\s/:]*:)|)[^\s/]*@")
_QUERY_VALUE = re.compile(r"([?&#][^\s=?&#]*=)[^\s&#]+")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_LABEL = re.compile(r"""-[\w-]+|\W*+[\w-]+["']?:|Bearer|Basic""")
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]++)(["']?[=:]\s*)(?=\S)""")


def masked(value: object, secret: bool = False) -> object:
    """A copy of the same shape. With `secret`, every value in it is hidden."""
    if isinstance(value, dict):
        return {key: masked(each, secret or _hides(str(key), each)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        pairs = zip([None, *value], value, strict=False)
        return [masked(each, secret or _announces(before)) for before, each in pairs]
    if secret and value is not None:
        return MASK
    return _mask_text(value) if isinstance(value, str) else value


def _hides(key: str, value: object) -> bool:
    is_count = isinstance(value, int) and "tokens" in key.lower()  # such as maxTokens
    if is_count or isinstance(value, bool):
        return False
    return key.lower().endswith(_SECRET_MAPS) or bool(_SECRET_NAME.search(key))


def _announces(word: object) -> bool:
    """Whether the argument after this one is a secret, as after `--api-key`."""
    if not isinstance(word, str) or not _LABEL.fullmatch(word):
        return False
    return word in (*_SECRET_FLAGS, "Basic") or bool(_SECRET_NAME.search(word))


def _mask_text(text: str) -> str:
    """The text may be one argument, or a whole command line."""
    before = ""

    def mask_word(found: re.Match[str]) -> str:
        nonlocal before
        hidden, before = _announces(before), found[0]
        return MASK if hidden else _mask_word(found[0])

    return _WORD.sub(mask_word, text)


def _mask_word(word: str) -> str:
    url_start = word.find("://")
    for found in _ASSIGNMENT.finditer(word, 0, url_start if url_start >= 0 else len(word)):
        if found[1] in _SECRET_FLAGS or _SECRET_NAME.search(found[1]):
            return word[: found.end()] + MASK
    if url_start >= 0:
        word = _QUERY_VALUE.sub(rf"\1{MASK}", _URL_USER.sub(rf"\1{MASK}@", word))
    return _KNOWN_TOKEN.sub(MASK, word)
