"""Wires readers to detectors to the case, for every caller. Its functions are the Python API."""
