"""Explains the failed checks of a pull request."""
