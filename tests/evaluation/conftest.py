import json

import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from warpcore_cli import evaluate as commands
from warpcore_cli.common import EXTRA_OPTIONS


@pytest.fixture
def run():
    """Run a command and return what it printed. A refusal is raised."""
    app = typer.Typer()
    app.command(context_settings=EXTRA_OPTIONS)(commands.evaluate)
    app.command()(commands.fit)

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def evaluate(run):
    """Return the first result of an evaluation, on a small grid unless the algorithm is named."""

    def evaluate(*arguments):
        small = () if "--algorithm" in arguments else ("--grid", 16)
        return json.loads(run("evaluate", *arguments, *small, "--json"))["reports"][0]["result"]

    return evaluate


@pytest.fixture
def save(tmp_path):
    """Write an image into the data set's folder."""

    def save(name, pixels):
        path = tmp_path / "set" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        return path

    return save


@pytest.fixture
def people(tmp_path, save, orl):
    """Eleven people with three ready crops each."""
    for person in range(11):
        for photo, number in enumerate((1, 2, 10)):
            save(f"s{person + 1}/{number}.png", orl[person, photo])
    return tmp_path / "set"
