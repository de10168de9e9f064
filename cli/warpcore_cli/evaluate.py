"""`warpcore evaluate` and `warpcore models fit-papers`."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpcore.errors import UnavailableError, invalid_option
from warpcore_cli.common import Recogniser, parse_options, without_none
from warpcore_cli.output import progress_bar, say, show_table

if TYPE_CHECKING:
    from warpcore.evaluation.reports import ErrorRates, Report
    from warpcore.evaluation.stages import Progress


def _option(text: str, *names: str, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **more)


def _lfw(text: str, *names: str) -> Any:
    return _option(text, *names, panel="LFW")


def _ranked(text: str) -> Any:
    return _option(text, panel="Identification")


def _rates(text: str) -> Any:
    return _option(text, panel="Rates")


_PROTOCOLS = (
    "rates, identify, lfw-view1, lfw-view2, lfw-train, ar-occlusions, ar-expressions, ar-thesis, pie "
    "or pointing04."
)

Jobs = Annotated[int | None, _option("How many threads; by default one for each core.", min=1)]


def evaluate(
    context: typer.Context,
    protocol: Annotated[str, typer.Argument(help=_PROTOCOLS)],
    data: Annotated[Path, typer.Argument(help="The data set's folder.")],
    algorithm: Annotated[
        str | None, _option("By default ctsdp, or cascade for rates. Its options follow as --name value.")
    ] = None,
    recogniser: Recogniser = None,
    sweep: Annotated[list[str] | None, _option("Try each of name=value,value. Repeatable.")] = None,
    detect: Annotated[
        bool | None, _option("Find faces; the default unless the data has crops or boxes.")
    ] = None,
    occlude: Annotated[str | None, _option("Cover part of each probe: eyes, mouth or block.")] = None,
    output: Annotated[
        Path | None, _option("A folder for report.json and the plots.", "--output", "-o")
    ] = None,
    as_json: Annotated[bool, _option("Print the report as JSON.", "--json")] = False,
    jobs: Jobs = None,
    labels: Annotated[Path | None, _rates("A CSV file: a column file or person, and your labels.")] = None,
    rate: Annotated[float | None, _rates("A false-match rate to check in place of the defaults.")] = None,
    trials: Annotated[int | None, _rates("The most pairs of each kind for each label.")] = None,
    pairs: Annotated[Path | None, _lfw("The folder of the official pairs files, or one such file.")] = None,
    train_data: Annotated[Path | None, _lfw("A second folder of photos, for the training pairs.")] = None,
    cross_validate: Annotated[
        bool | None, _lfw("Take each fold's threshold from the others, not from view 1.", "--cross-validate")
    ] = None,
    references: Annotated[
        int | None, _ranked("How many of each person's images to enroll; by default 1.")
    ] = None,
    probes: Annotated[int | None, _ranked("The most probes of each person.")] = None,
    people: Annotated[str | None, _ranked("Use only these people, such as 1-20.")] = None,
    only: Annotated[str | None, _ranked("Use only one group of probes, such as tilt=0.")] = None,
    eyes: Annotated[Path | None, _ranked("Crop from the eyes in this file: lines of image x y x y.")] = None,
    ranks: Annotated[int | None, _ranked("The CMC curve's depth; by default 10, and 1 is fastest.")] = None,
) -> None:
    """Measure accuracy on a benchmark or on your own photos. An interrupted run resumes.

    \b
    Examples:
      warpcore evaluate rates photos --labels labels.csv
      warpcore evaluate lfw-view2 lfwcrop_grey
      warpcore evaluate identify orl --no-detect --algorithm zow --warp-range 6
      warpcore evaluate identify orl --no-detect --features my_module:my_descriptor
      warpcore evaluate pointing04 poses --sweep algorithm=zow,ctsdp -o plots
      warpcore evaluate identify photos --occlude eyes --sweep tau=none,0.9
    """
    from warpcore.evaluation import protocols

    settings = {
        "recogniser": recogniser,
        "algorithm": algorithm,
        "detect": detect,
        "occlude": occlude,
        "labels": labels,
        "rate": rate,
        "trials": trials,
        "pairs": pairs,
        "train_data": train_data,
        "cross_validate": cross_validate,
        "references": references,
        "probes": probes,
        "people": people,
        "only": only,
        "eyes": eyes,
        "ranks": ranks,
    }
    options: dict[str, Any] = parse_options(context.args) | without_none(settings)
    reports: list[Report] = []

    def as_text() -> str:
        return json.dumps({"reports": [dataclasses.asdict(report) for report in reports]}, indent=1)

    def keep(report: "Report") -> None:
        reports.append(report)
        if output:
            (output / "report.json").write_text(as_text() + "\n")

    with _writing():
        if output:
            output.mkdir(parents=True, exist_ok=True)
        try:
            with _progress_bars() as progress:
                swept = _sweeps(sweep or ())
                protocols.evaluate(
                    protocol, data, sweep=swept, jobs=jobs, progress=progress, finished=keep, **options
                )
        finally:  # a sweep that is stopped still shows its finished rows
            if reports:
                print(as_text()) if as_json else _print_tables(reports)
            if reports and output:
                from warpcore.evaluation import plots

                plots.draw(reports, output)


def _sweeps(sweeps: Sequence[str]) -> dict[str, list[str]]:
    """Read arguments of the form `name=value,value`."""
    axes: dict[str, list[str]] = {}
    for sweep in sweeps:
        name, _, values = sweep.partition("=")
        name = name.replace("-", "_")
        if not values or name in axes or name == "protocol":
            raise invalid_option(f"Sweep each option once, as in penalty=0.05,0.1; not {sweep!r}.")
        axes[name] = [value.strip() for value in values.split(",")]
    return axes


def fit(
    folder: Annotated[Path, typer.Argument(help="A folder of photos for each training person.")],
    pairs: Annotated[
        int, typer.Option(min=100, help="How many pairs of strangers each algorithm compares.")
    ] = 3000,
    detect: Annotated[bool, typer.Option(help="Find faces; without it the images are ready crops.")] = True,
    jobs: Jobs = None,
) -> None:
    """Rebuild the SIFT PCA and the thresholds of the papers' algorithms, inside the installed package.

    \b
    Example:
      warpcore models fit-papers lfw_train
    """
    from warpcore.detection.detect import Detector
    from warpcore.evaluation import fitting
    from warpcore.evaluation.stages import Stages
    from warpcore.features.pca import SHIPPED_PCA
    from warpcore.settings import Settings
    from warpcore.warping.calibration import SHIPPED_CALIBRATION
    from warpcore.warping.conditions import SHIPPED_AVERAGE

    settings = Settings()
    detector = Detector.open(settings.model_dir) if detect else None
    with _writing(), _progress_bars() as progress:
        fitting.fit(folder, detector, Stages(jobs or settings.threads, progress), pairs)
    say(f"Wrote {SHIPPED_PCA}, {SHIPPED_AVERAGE} and {SHIPPED_CALIBRATION}.")


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UnavailableError("unwritable", f"Cannot write {error.filename}: {error.strerror}.") from None


@contextlib.contextmanager
def _progress_bars() -> Iterator["Progress"]:
    """Show a fresh bar for each stage, so that its time estimate is its own."""
    with contextlib.ExitStack() as shown:

        @functools.lru_cache(1)
        def bar(stage: str, total: int) -> Any:
            shown.close()
            return shown.enter_context(progress_bar(stage, total))

        yield lambda stage, done, total: bar(stage, total)(completed=done)


def _print_tables(reports: Sequence["Report"]) -> None:
    from warpcore.evaluation.reports import ErrorRates, Verification

    overall: dict[str, dict[str, object]] = {}
    by_group: dict[str, dict[str, dict[str, object]]] = {}
    for label, result in ((report.label, report.result) for report in reports):
        if isinstance(result, ErrorRates):
            _print_rates(label, result)
            continue
        if isinstance(result, Verification):
            overall[label] = {
                "Accuracy %": result.accuracy,
                "AUC": result.auc,
                "EER": result.equal_error_rate,
                "Threshold": result.threshold,
                "Pairs": result.accuracy.count,
                "No face": result.without_face,
            }
            continue
        overall[label] = {
            "Error %": result.error,
            "Probes": result.error.count,
            "Identities": result.identities,
            "No face": result.without_face,
        }
        for axis, groups in result.groups.items():
            for group, rate in groups.items():
                by_group.setdefault(axis, {}).setdefault(group, {})[label] = rate
    if overall:
        _print_table(reports[0].settings["protocol"], overall)
    for axis, rows in by_group.items():
        if len(rows) > 1:
            say("")
            _print_table(f"Error % by {axis}", rows)


def _print_rates(label: str, result: "ErrorRates") -> None:
    rows = {"all": result.overall}
    rows |= {f"{column}: {value}": row for column, own in result.groups.items() for value, row in own.items()}
    headers = [label, "Photos", "People", "No face", "True pairs accepted %"]
    headers += [f"Strangers accepted % (stated {100 * result.verify_rate:g})", "Named %"]
    headers += [f"Strangers named % (stated {100 * result.identify_rate:g})"]
    show_table(headers, ([name, *vars(row).values()] for name, row in rows.items()))


def _print_table(corner: str, rows: dict[str, dict[str, object]]) -> None:
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    show_table([corner, *names], ([label, *map(row.get, names)] for label, row in rows.items()))
