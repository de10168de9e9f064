"""The one table of the kinds of job."""

from typing import Any, get_type_hints

from warpcore.jobs import grouping, imports, rebuild, reports, review, searches
from warpcore.jobs.records import Kind

KINDS = {
    "identify": Kind("identify", None, reports.identification, limited=False),
    "import": Kind("enroll", imports.run, reports.imported, line="imports"),
    "rebuild": Kind("admin", rebuild.run, reports.rebuilt, line="rebuilds", limited=False),
    "search": Kind("identify", searches.run, reports.searched),
    "group": Kind("identify", grouping.run, reports.grouped),
    "review": Kind("read", review.run, reports.reviewed),
}


def result_types() -> dict[str, Any]:
    """Return the type of each kind's result."""
    return {name: get_type_hints(kind.read)["return"] for name, kind in KINDS.items()}
