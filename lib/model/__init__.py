"""Asking a model, within limits."""
