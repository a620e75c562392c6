"""The turn loop and its queue."""
