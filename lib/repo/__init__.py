"""A watched repository, as agents read it."""
