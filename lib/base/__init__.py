"""Errors, the clock, the log, text and processes. Every other package may use these."""
