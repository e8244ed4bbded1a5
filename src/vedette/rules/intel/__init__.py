"""Lists of indicators: addresses, names, URLs, fingerprints and hashes."""
