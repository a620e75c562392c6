"""Real processes and real HTTP. Only the model is scripted."""

from harness.model import Model, Raw, call, calls, say, sse
from harness.wire import Client, RpcError, wait_until

__all__ = ["Client", "Model", "Raw", "RpcError", "call", "calls", "say", "sse", "wait_until"]
