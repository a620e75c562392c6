"""Showing a model's text to the person who judges it."""


def visible(text: str, keep: str = "") -> str:
    """Spells out what is invisible or changes the order of the rest, unless it is in `keep`."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in keep else c.encode("unicode_escape").decode() for c in text
    )
