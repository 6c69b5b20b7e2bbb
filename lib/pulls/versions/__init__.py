"""Which versions a change moves, worked out by code from its lock files and workflows."""
