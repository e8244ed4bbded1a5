"""The web console: a case's pages and its JSON API, on loopback."""
