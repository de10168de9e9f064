"""Running the shards of any task, on threads or on workers."""
