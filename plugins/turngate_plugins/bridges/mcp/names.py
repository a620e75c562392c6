"""What a server's tool is called, in rules and for the model."""

import hashlib
import re

_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]")
_LOOKS_HASHED = re.compile(r"_[0-9a-f]{12}$", re.IGNORECASE)


def real_name(server: str, tool: str) -> str:
    return f"mcp__{server}__{tool}"


def safe_name(real: str) -> str:
    """It depends on no other tool, so it stays the same when the list changes."""
    if len(real) <= 64 and not _UNSAFE.search(real) and not _LOOKS_HASHED.search(real):
        return real
    digest = hashlib.sha256(real.encode(errors="surrogatepass")).hexdigest()
    return f"{_UNSAFE.sub('_', real)[:51]}_{digest[:12]}"
