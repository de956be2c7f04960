"""Errors, the scheduler, memory limits, progress and the compile cache."""
