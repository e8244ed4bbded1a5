"""Suricata and Snort rules, on captures and on the logs that hold their buffers."""
