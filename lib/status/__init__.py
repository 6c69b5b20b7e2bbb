"""What `agent status` reads, and its two forms: text and the board."""
