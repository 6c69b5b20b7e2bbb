"""Diffs, and what code can tell about them."""
