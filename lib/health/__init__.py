"""The daily digest's snapshot and figures."""
