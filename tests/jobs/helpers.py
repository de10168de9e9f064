"""Starting and running jobs without a service."""

import warpcore
from warpcore.jobs import bulk, imports


def stage(gallery, entries, detect=False):
    """Queue the import of some entries, and return the job's id."""
    return imports.stage(gallery.jobs, gallery.newest(), entries, bulk.Framing(detect), None, False, None)


def run_jobs(gallery):
    warpcore.Galleries(gallery.catalog).run_jobs()
