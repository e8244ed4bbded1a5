"""Event tables to findings, one short module a detector. `catalogue` lists them."""
