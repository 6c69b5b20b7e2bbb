"""The parts of bench/crash_sweep.py."""
