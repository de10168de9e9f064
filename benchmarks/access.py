"""What a named key and the audit trail add to a default identify: `python -m benchmarks.access`."""

import argparse
import contextlib
import functools
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import data, photos, side_by_side, table
from tests import rest, servers

TARGET = 1.10
# The service has no switch for its trail, so the baseline is started with the recording taken out.
UNRECORDED = (
    "from warpcore.access.recorder import Recorder; Recorder.add = lambda *_: None; "
    "from warpcore_cli.main import run; run()"
)


def identify(api, photo):
    rest.ranking(rest.identify(api.client, "staff", photo, detect=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=250)
    parser.add_argument("--postgres", action="store_true")
    given = parser.parse_args()
    with contextlib.ExitStack() as stack:
        options = {
            "data_dir": Path(stack.enter_context(tempfile.TemporaryDirectory()), "data"),
            "model_dir": data() / "models",
            "database_url": given.postgres and stack.enter_context(servers.Postgres()).new_database(),
        }
        bare, guarded = servers.Api(**options), servers.Api(**options, api_key="sesame")
        bare.command[1:3] = ["-c", UNRECORDED]
        apis = stack.enter_context(servers.together(bare, guarded))
        bare.client.put("/v1/galleries/staff").raise_for_status()
        for name, photo in photos()[:50]:
            rest.enroll(bare.client, "staff", photo, name, detect=True)
        kiosk = {"name": "kiosk", "scopes": ["identify"], "galleries": ["staff"]}
        guarded.client.headers["authorization"] = (
            f"Bearer {guarded.client.post('/v1/keys', json=kiosk).json()['key']}"
        )
        probes = [photos()[number % 50][1] for number in range(given.searches)]
        searches = [functools.partial(identify, api) for api in apis]
        side_by_side(searches, probes[:3])
        before = [api.processor_seconds() for api in apis]
        medians = side_by_side(searches, probes, warm=0)
        spent = [
            (api.processor_seconds() - at) * 1000 / len(probes) for api, at in zip(apis, before, strict=True)
        ]
    lines = zip(("No key, no trail", "A named key, and the trail"), medians, spent, strict=True)
    table("A default identify among 50 people", ("Service", "Median ms", "Processor ms"), lines)
    ratio = medians[1] / medians[0]
    print(f"\nKeys and auditing add {ratio - 1:.1%}: {'met' if ratio <= TARGET else 'MISSED'}.")
    return 0 if ratio <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
