"""Repeats a model request that failed for a passing reason."""

import random
import time

from pydantic import Field

from turngate.api import REQUEST_ERROR, Context, Fail, Next, RequestError, Retry, Settings

MAX_BACKOFF_MS = 8000


class Config(Settings):
    max_retries: int = Field(default=4, ge=0, lt=20)
    first_delay_ms: int = Field(default=500, ge=0)
    max_wait_ms: int = Field(default=120_000, ge=0, le=3_600_000)


def apply(ctx: Context, config: Config) -> None:
    @ctx.on(REQUEST_ERROR, innermost=True)
    async def back_off(error: RequestError, next: Next[RequestError, Retry | Fail]) -> Retry | Fail:
        failure = error.failure
        if failure.kind != "transient":
            return await next(error)
        asked_ms = failure.retry_after_ms or 0
        if error.attempt <= config.max_retries and asked_ms <= config.max_wait_ms:
            backoff_ms = min(config.first_delay_ms * 2 ** (error.attempt - 1), MAX_BACKOFF_MS)
            return Retry(asked_ms or round(backoff_ms * random.uniform(0.75, 1)))

        answer = await next(error)  # another handler may know a way, such as a second model
        if answer == Fail() and asked_ms:
            reset = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + asked_ms / 1000))
            return Fail(f"{failure.message} (Try again after {reset} UTC.)")
        return answer
