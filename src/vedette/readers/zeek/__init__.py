"""Zeek logs, as TSV or JSON. A log is known by its fields, never by the name of its file."""
