"""The text of web requests, in plain Python: what readers, detectors and middleware share."""
