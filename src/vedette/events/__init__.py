"""The typed tables that all parts speak, and where their rows are kept."""
