"""The one engine that makes every change."""
