"""Telling other programs of visits, by webhook and MQTT."""
