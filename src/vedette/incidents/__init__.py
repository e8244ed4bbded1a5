"""Findings to incidents: suppressing, linking, chaining and ranking."""
