"""What is normal at a site: measuring hosts, learning their limits, and the baseline file."""
