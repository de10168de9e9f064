"""Searching: by signature or by energy, in shards, and judging what was found."""
