"""People who name us in a thread."""
