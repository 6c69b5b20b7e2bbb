"""`agent check`: whether everything is in place."""
