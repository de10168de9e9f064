"""A whole recogniser: one class and one row. As a module, this runs the `warpcore` command with it."""

import cv2
import numpy as np

from warpcore.recognisers import table
from warpcore.recognisers.protocol import Recogniser


class Thumbnails(Recogniser):
    name, digest, signature_size = "thumbnails", "70", 144

    def signatures(self, faces):
        return np.array(
            [cv2.resize(f.crop, (12, 12), interpolation=cv2.INTER_AREA).ravel() // 2 for f in faces], np.int8
        )

    def similarities(self, probe, references):
        return np.float32(8) - abs(references.astype(np.float32) - probe).mean(axis=1) / 2


ROW = table.Row(lambda _: Thumbnails())

if __name__ == "__main__":
    from warpcore_cli.main import run

    table.RECOGNISERS["thumbnails"] = ROW
    run()
