"""What an agent is, and what it is given for its work on one subject."""
