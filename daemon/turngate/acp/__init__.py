"""The Agent Client Protocol, as an ordinary client of our own wire."""
