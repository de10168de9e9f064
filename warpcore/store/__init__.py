"""The SQL store, its migrations, and each host's caches."""
