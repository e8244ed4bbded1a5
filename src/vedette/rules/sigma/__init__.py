"""Sigma rules, as Polars expressions over logs."""
