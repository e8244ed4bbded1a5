"""Findings to incidents: corroborating, linking and ranking."""
