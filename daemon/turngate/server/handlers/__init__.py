"""One handler for each method that a client may call."""

from turngate.server.handlers import (  # noqa: F401 - importing them fills the routes
    actions,
    compaction,
    diagnostics,
    extensions,
    lifecycle,
    sessions,
    setup,
    sync,
    turns,
    undo,
)
