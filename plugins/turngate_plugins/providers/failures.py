"""Tells from a server's error whether to try again, and what the user can do."""

import math
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

import orjson

from turngate.api import Failure, ModelError, Provider

Kind = Literal["transient", "overflow", "fatal"]

_OVERFLOW = re.compile(
    "context_length_exceeded|exceed_context_size_error|exceeds the context window"
    "|exceeds the available context size|maximum context length|prompt is too long"
    "|input token count.{0,80}exceeds the maximum|exceed context limit|request_too_large"
)
_NO_CREDIT = re.compile("insufficient_quota|credit.balance|spend_limit_|billing_error")
_BAD_REQUEST = re.compile(
    r"invalid_(request|prompt)|(authentication|permission|not_found)_error"
    r"|^\w*(image|policy|residency)"  # in the code, which comes first
)
_WAIT_IN_WORDS = re.compile(r"try again in (\d{1,9}(?:\.\d+)?) ?(ms|s)")
TOO_LONG = "The conversation does not fit the model's context window."


class Refusal(Exception):
    """A server's error, in a response's body or in its stream."""

    def __init__(
        self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.body, self.status, self.headers = body, status, headers or {}


def failed(kind: Kind, message: str) -> ModelError:
    return ModelError(Failure(kind=kind, message=message))


def parse_body(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except ValueError:
        return body.decode(errors="replace")


def classify(refusal: Refusal, provider: Provider) -> Failure:
    error = _unwrap(refusal.body)
    said = str(error.get("message") or error.get("detail") or error or "")
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        said += f" {metadata['raw']}"  # OpenRouter's upstream
    code = error.get("code")
    status = refusal.status or (code if type(code) is int and 400 <= code < 600 else None)
    clues = f"{code} {error.get('type')} {error.get('details')} {said}".lower()
    kind, advice = _judge(status, clues, provider)
    if kind != "overflow":
        hint = refusal.headers.get("x-should-retry")
        kind = "transient" if hint == "true" else "fatal" if hint == "false" else kind
    what = f"answered HTTP {refusal.status}" if refusal.status else "reported an error"
    sentences = [f"The {provider.name} server {what}.", advice, said and f"It said: {said}"]
    return Failure(
        kind=kind,
        message=" ".join(filter(None, sentences)),
        status=status,
        retry_after_ms=retry_after_ms(refusal.headers) or _wait_in_words(clues),
    )


def _unwrap(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    return body if isinstance(body, dict) else {"message": body} if body else {}


def _judge(status: int | None, clues: str, provider: Provider) -> tuple[Kind, str]:
    if _OVERFLOW.search(clues):
        return "overflow", TOO_LONG
    if status == 402 or _NO_CREDIT.search(clues):
        return "fatal", "Check the account's credit and spending limit."
    if status is None:  # in mid-stream, so the request itself was accepted
        return ("fatal" if _BAD_REQUEST.search(clues) else "transient"), ""
    if status in (408, 409, 429) or status >= 500:
        return "transient", ""
    if 300 <= status < 400:
        return "fatal", "Redirects are not followed. Set the base URL to the final address."
    if status in (401, 403) and provider.key_variable:
        return "fatal", f"Check the key in {provider.key_variable}."
    if status in (404, 405):
        return "fatal", "Check the model's name, and the base URL, which often ends in /v1."
    return "fatal", ""


def retry_after_ms(headers: Mapping[str, str]) -> int | None:
    """Only a wait that makes sense counts."""
    for name, unit in (("retry-after-ms", 1), ("retry-after", 1000)):
        value = headers.get(name, "")
        try:
            wait = float(value) * unit
        except ValueError:
            wait = _seconds_until(value) * 1000
        if 0 < wait < math.inf:
            return math.ceil(min(wait, 1e12))  # decades, but still a date
    return None


def _wait_in_words(clues: str) -> int | None:
    """An error in mid-stream has no headers."""
    found = _WAIT_IN_WORDS.search(clues)
    return math.ceil(float(found[1]) * (1 if found[2] == "ms" else 1000)) if found else None


def _seconds_until(date: str) -> float:
    from email.utils import mktime_tz, parsedate_tz

    try:
        return mktime_tz(parsed) - time.time() if (parsed := parsedate_tz(date)) else 0
    except (ValueError, OverflowError):
        return 0
