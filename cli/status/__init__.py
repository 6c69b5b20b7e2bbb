"""`agent status`: what it reads, and its forms as text and as a board."""
