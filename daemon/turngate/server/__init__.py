"""Connections, method handlers and remote hooks. The only layer that knows LSP."""
