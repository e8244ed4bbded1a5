"""Argument parsing only. Heavy modules are imported inside commands, to keep `--help` quick."""
