"""Contexts, hook dispatch, plugin life cycle and profiles. Knows nothing about agents."""
