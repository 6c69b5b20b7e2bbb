"""Feedback, lessons and replay."""
