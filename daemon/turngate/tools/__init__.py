"""What a tool is, and the road that every call takes."""
