"""Data and rules, with no I/O."""
