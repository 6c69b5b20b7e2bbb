"""Failed runs and their logs."""
