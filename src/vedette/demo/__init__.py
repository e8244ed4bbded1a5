"""Synthetic traffic, written to files and never sent: for the demo, the tests and the benchmarks."""
