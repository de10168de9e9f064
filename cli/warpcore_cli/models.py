"""The commands that fill the model folder."""

import time
from pathlib import Path
from typing import Annotated

import typer

from warpcore.errors import InputError, UnavailableError
from warpcore_cli import output
from warpcore_cli.common import Detect, Json, Recogniser, announce_compiling

_REBUILD = "To move an existing gallery, run `warpcore gallery rebuild`."


def fetch(
    need_all: Annotated[
        bool, typer.Option("--all", help="Fail even if only the liveness model is missing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Download the models from Hugging Face, or from the mirror in HF_ENDPOINT, and check their hashes.

    Example: warpcore models fetch
    """
    from warpcore import downloads
    from warpcore.settings import Settings

    paths = [str(downloads.fetch(model, Settings().model_dir)) for model in downloads.MODELS]
    try:
        paths.append(str(downloads.fetch(downloads.MINIFASNET, Settings().model_dir)))
    except UnavailableError as error:
        if need_all:
            raise
        output.say(f"{error.message} Until then, passive liveness notices no copies.", aside=True)
    if as_json:
        output.show_json({"file": paths[0], "files": paths})
    else:
        output.say(f"YuNet and SFace are in {Settings().model_dir}. {_REBUILD}")


def train(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds a folder per person.")],
    out: Annotated[
        Path | None,
        typer.Option("-o", "--output", dir_okay=False, help="By default, a new file in the model folder."),
    ] = None,
    cohort: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="A folder of other people's faces, which needs no names."
        ),
    ] = None,
    recogniser: Recogniser = None,
    detect: Detect = True,
    as_json: Json = False,
) -> None:
    """Adapt a recogniser to your own photos, or calibrate a network of your own.

    Example: warpcore train photos/ && warpcore gallery rebuild staff
    """
    announce_compiling()
    from warpcore.detection.detect import Detector
    from warpcore.evaluation.files import images
    from warpcore.recognisers.training import train as training
    from warpcore.recognisers.training.photos import load_cohort, load_labelled
    from warpcore.settings import Settings
    from warpcore_client.sources.entries import open_source

    model_dir = Settings().model_dir
    path = out or model_dir / time.strftime("model-%Y%m%d-%H%M%S.npz", time.gmtime())
    with open_source(folder) as entries:
        photos = [(entry.identity, folder / entry.file) for entry in entries]
    if not photos:
        raise InputError("empty_source", f"{folder} holds no photos.")
    start = training.starting_point(model_dir, recogniser)
    path.parent.mkdir(parents=True, exist_ok=True)
    with output.progress_bar("Training") as update:

        def progress(stage: str) -> None:
            update(description=stage)

        detector = Detector.open(model_dir) if detect else None
        faces, identities = load_labelled(photos, detector, progress)
        varied = load_cohort(images(cohort), detector, progress) if cohort else []
        model = training.train(start, faces, identities, progress, varied)
    # It takes its name only when whole, so that a running service never reads half of it.
    model.save(partial := path.with_name(f".partial-{path.stem}.npz"))
    partial.replace(path)
    if out is None:
        output.say(f"It now serves as {model.name}; delete the file to go back.", aside=True)
    if as_json:
        output.show_json({"file": str(path)})
    else:
        output.say(f"Model {model.digest[:12]} is in {path}. {_REBUILD}")
