"""The parts of bench/weeks.py."""
