"""A tick: which agent works on what, and in which order."""
