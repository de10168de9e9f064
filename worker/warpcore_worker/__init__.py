"""Running a search's shards on Celery, with leases and the shared bound in Redis."""
