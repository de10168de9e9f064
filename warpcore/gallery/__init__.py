"""Stored faces: the SQL store and the caches derived from it."""
