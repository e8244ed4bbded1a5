"""Rules and indicators that people already have: loading and matching."""
