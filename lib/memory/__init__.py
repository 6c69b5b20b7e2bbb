"""What lasts from one run to the next."""
