"""Logs that are lines of text or of JSON: syslog, journald, and any other with times in it."""
