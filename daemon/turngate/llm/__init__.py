"""Providers, and the one way to call a model."""
