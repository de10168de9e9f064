"""Each host's copies of what a search reads."""
