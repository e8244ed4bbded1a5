"""Synthetic traffic, written to files and never sent: for the demo, tests and benchmarks."""
