"""`vinoteca evaluate`."""

import tempfile
import zipfile
from pathlib import Path

import click

from registry.contract.gates import Figures, Gate, Result
from registry.errors import Rejected
from registry.importers import Incoming
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, model_route, waiting
from vinoteca.cli.completion import name_argument, version_argument
from vinoteca.cli.files import files_at
from vinoteca.cli.options import timeout_option
from vinoteca.cli.target import Target, with_target

_DIFFERENCES_SHOWN = 10


def _share(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:  # A range would let NaN through.
        raise click.BadParameter("Give a share from 0 to 1, such as 0.9.")
    return value


@click.command()
@name_argument()
@version_argument(required=False)
@click.option("--test_set", help="Its name. By default the gate's, or the model's only one.")
@click.option(
    "--file",
    type=click.Path(exists=True, path_type=Path),
    help="Upload this file, or folder of images, as the test set first.",
)
@click.option("--min_accuracy", type=float, callback=_share, help="Fail below this share.")
@click.option(
    "--max_accuracy_drop", type=float, callback=_share, help="Fail so far below the live version."
)
@click.option("--min_agreement", type=float, callback=_share, help="With the live version.")
@timeout_option(3600)
@with_target
def evaluate(
    target: Target,
    name: str,
    version: int | None,
    test_set: str | None,
    file: Path | None,
    timeout: float,
    **limits: float | None,
) -> None:
    """Run a test set on VERSION of the model NAME, by default the newest, and on the live one.

    The exit code is 1 if it misses a limit. On the gate's test set, the gate's limits apply unless
    you give others.
    """
    client = target.connect()
    gate = client.get(model_route(name))["gate"] or {}
    version = version or _newest(client, name)
    if file:
        test_set = _upload(client, name, test_set or file.resolve().stem, file)
    test_set = test_set or gate.get("test_set") or _only_test_set(client, name)
    given = {key: value for key, value in limits.items() if value is not None}
    judge = (
        Gate(**gate) if gate.get("test_set") == test_set and not given else Gate(test_set, **given)
    )

    waiting.checked(client, name, version, timeout)
    order = {"model": name, "version": version, "test_set": test_set}
    route = f"evaluations/{client.post('evaluations/', order)['id']}/"
    output.note(f"Evaluating version {version} of '{name}' on '{test_set}'. Ctrl-C stops it.")
    with (
        client.running_jobs(name),
        waiting.job(client, route, f"{route}stop/", timeout) as states,
        output.Steps() as steps,
    ):
        for found in states:
            steps.show(found["step"], found["progress"], log=False)
    objections = judge.objections(_result(found))
    output.result(found | {"passed": not objections, "objections": objections})
    _print(found)
    if objections:
        raise Rejected(" ".join(objections))
    if found["baseline"] is None and (judge.min_agreement, judge.max_accuracy_drop) != (None, None):
        output.note("No other version is live, so the limits that compare with it did not apply.")


def _newest(client: Client, name: str) -> int:
    for version in client.get(model_route(name, "versions"), limit=1)["results"]:
        return int(version["version"])
    raise Rejected(f"'{name}' has no versions. Add one with `vinoteca add`.")


def _only_test_set(client: Client, name: str) -> str:
    names = [each["name"] for each in client.all("test-sets/", model=name)]
    if not names:
        raise Rejected(f"'{name}' has no test set. Upload one with --file.")
    if len(names) > 1:
        raise Rejected(f"Choose one of its test sets with --test_set: {', '.join(names)}.")
    return str(names[0])


def _upload(client: Client, name: str, test_set: str, path: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        files = list(files_at(path))
        if path.is_dir() and files:  # The API takes labelled folders only in a zip.
            packed = Path(scratch, "images.zip")
            with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
                for file in files:
                    archive.write(file.path, file.name)
            files = [Incoming(packed.name, packed, disposable=True)]
        made = client.upload("test-sets/", files, model=name, name=test_set)
    output.note(
        f"'{made['name']}' has {made['examples']:,} examples, {made['labelled']:,} labelled."
    )
    return str(made["name"])


def _result(found: Json) -> Result:
    live = None if found["baseline"] is None else Figures(accuracy=found["baseline_accuracy"])
    own = Figures(accuracy=found["accuracy"], errors=found["failed"])
    return Result(examples=found["examples"], own=own, baseline=live, agreement=found["agreement"])


def _print(found: Json) -> None:
    def row(number: int, prefix: str, *rest: object) -> tuple[object, ...]:
        times = (found[f"{prefix}{key}_ms"] for key in ("p50", "p95"))
        texts = ("" if time is None else f"{time:.3g}" for time in times)
        return number, _percent(found[f"{prefix}accuracy"]), *texts, *rest

    rows = [row(found["version"], "", _percent(found["agreement"]), found["failed"])]
    if found["baseline"] is not None:
        rows.append(row(found["baseline"], "baseline_", "live", "-"))
    output.table(("VERSION", "ACCURACY", "P50 MS", "P95 MS", "AGREEMENT", "FAILED"), rows)
    differences = [each for each in found["differences"] or () if each["verdict"] != "same"]
    if differences and not output.as_json():
        keys = "place", "verdict", "expected", "before", "after"
        cells = ([each[key][:60] for key in keys] for each in differences[:_DIFFERENCES_SHOWN])
        output.say()
        output.table(("EXAMPLE", "VERDICT", "EXPECTED", "LIVE", "ANSWER"), cells)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
