"""What makes text safe to show: no secrets, no live Markdown."""
