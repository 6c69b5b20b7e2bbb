"""What came of our work: how it is observed, counted and shown."""
