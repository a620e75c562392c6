"""The Turngate daemon. Plugins import `turngate.api`."""

__version__ = "0.1.0"
