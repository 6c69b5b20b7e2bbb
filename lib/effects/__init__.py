"""What an agent may ask for, as plain data."""
