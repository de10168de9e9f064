"""Prometheus metrics of one API process."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from warpcore.results import Stats


class Metrics:
    """Counts and timings; no label holds anything that a user chose."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.latency = Histogram(
            "warpcore_request_seconds",
            "Time to answer.",
            ("method", "route", "status"),
            registry=self.registry,
        )
        self._faces = Counter(
            "warpcore_search_faces",
            "Gallery faces that searches warped or pruned.",
            ("outcome",),
            registry=self.registry,
        )
        self._pruned = Histogram(
            "warpcore_pruned_share",
            "The share of the gallery that a search did not warp.",
            buckets=(0.25, 0.5, 0.75, 0.9, 0.99),
            registry=self.registry,
        )

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Add a value that is read at each scrape."""
        Gauge(f"warpcore_{name}", meaning, registry=self.registry).set_function(read)

    def searched(self, stats: Stats) -> None:
        """Count a finished search."""
        self._faces.labels("warped").inc(stats.warped)
        self._faces.labels("pruned").inc(stats.pruned)
        if stats.warped:
            self._pruned.observe(stats.pruned / (stats.warped + stats.pruned))
