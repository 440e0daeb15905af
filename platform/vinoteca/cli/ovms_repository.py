"""OVMS's flags that pull models into a folder, list them, and edit a config file."""

import os
import signal
import sys
from pathlib import Path, PurePosixPath
from typing import Any

import click

from inference.jobs.messages import Message
from registry.errors import Rejected
from registry.importers import hub_links
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.ovms import editing, pulled
from registry.ovms.paths import resolve
from vinoteca.cli import task_flags
from vinoteca.cli.options import SWITCH, all_of

_ROOT_VARIABLE = "OVMS_MODEL_REPOSITORY_PATH"
# Earlier releases of OVMS take the config file's path as the value.
_OPTIONAL_PATH: dict[str, Any] = {"is_flag": False, "flag_value": "", "metavar": "[FILE]"}
_MODES = ("pull", "list_models", "add_to_config", "remove_from_config")
_OF_A_PULL = ("gguf_filename", "weight_format", "overwrite_models")

options = all_of(
    click.option("--source_model", metavar="ID", help="Pull this from Hugging Face, and serve it."),
    click.option(
        "--model_repository_path",
        metavar="DIR",
        envvar=_ROOT_VARIABLE,
        help="The folder that keeps pulled models.",
    ),
    click.option("--gguf_filename", help="Which of --source_model's GGUF files to pull."),
    click.option(
        "--weight_format",
        type=click.Choice(WEIGHT_FORMATS),
        help="The weights of a --source_model that has to be converted.",
    ),
    click.option("--overwrite_models", help="Pull --source_model even if it is there.", **SWITCH),
    click.option("--pull", help="Pull --source_model, and exit.", **SWITCH),
    click.option("--list_models", help="List --model_repository_path's models.", **SWITCH),
    click.option("--add_to_config", help="Add --model_name to a config file.", **_OPTIONAL_PATH),
    click.option("--remove_from_config", help="Remove --model_name from one.", **_OPTIONAL_PATH),
)


def act(flags: dict[str, Any], given: dict[str, Any]) -> None:
    """Takes its flags out of `flags`. Then it either does what they ask and exits, or leaves
    `flags` and the model's settings in `given` naming what to serve."""
    modes = {name: value for name in _MODES if (value := flags.pop(name)) not in (None, False)}
    how = {name: value for name in _OF_A_PULL if (value := flags.pop(name))}
    source, root = flags.pop("source_model"), flags.pop("model_repository_path")
    if len(modes) > 1:
        raise click.UsageError(f"Give only one of --{' and --'.join(modes)}.")
    mode = next(iter(modes), "")
    if mode == "pull":
        source = source or flags["model_name"]
    if not source and (how or mode == "pull"):
        raise click.UsageError(f"--{min(how, default=mode)} goes with --source_model.")
    if not root and (source or mode == "list_models"):
        raise click.UsageError("Name the models' folder with --model_repository_path.")

    if mode == "list_models":
        os.scandir(root).close()
        for name in pulled.model_folders(Path(root).absolute()):
            click.echo(name)
    elif mode.endswith("_config"):
        _edit_config(mode, modes[mode] or flags["config_path"], root, flags, given)
    elif source:
        _pull(source, Path(root).absolute(), how, flags, given, serve=not mode)
    elif not (flags["config_path"] or flags["model_name"]) and (default := _default_config()):
        flags["config_path"] = default if Path(default).is_file() else None
    if mode:
        raise click.exceptions.Exit


def _default_config() -> str:
    return (root := os.environ.get(_ROOT_VARIABLE, "")) and str(Path(root, "config.json"))


def _edit_config(
    mode: str, config: str | None, root: str | None, flags: dict[str, Any], given: dict[str, Any]
) -> None:
    name, config = flags["model_name"], config or _default_config()
    if not (name and config):
        raise click.UsageError(f"--{mode} needs --model_name and --config_path.")
    path = Path(config, "config.json") if Path(config).is_dir() else Path(config)
    if mode == "remove_from_config":
        editing.remove_entry(path, name)
    elif of_task := given.keys() & task_flags.FLAGS:
        raise click.UsageError(f"A config file cannot hold --{min(of_task)}. Give it to --pull.")
    else:
        base = flags["model_path"] or (f"{resolve(root, Path.cwd())}/{name}" if root else name)
        editing.add_entry(path, {"name": name, "base_path": base, **given})
    click.echo(f"Config updated: {path}")


def _pull(
    source: str,
    root: Path,
    how: dict[str, Any],
    flags: dict[str, Any],
    given: dict[str, Any],
    *,
    serve: bool,
) -> None:
    if flags["model_path"] or flags["config_path"]:
        raise click.UsageError("--source_model goes with neither --model_path nor --config_path.")
    address = hub_links.parse(source, file=how.get("gguf_filename", ""))
    if address.file and not address.file.lower().endswith(".gguf"):
        raise click.UsageError(f"'{address.file}' is not a GGUF file.")
    folder = root / address.repository
    place = folder / PurePosixPath(address.file).name if address.file else pulled.model_in(folder)
    draft = given.get("draft_source_model")
    # A mistake in these should show before the download.
    settings = {} if serve else (task_flags.take(given) | given)

    if fresh := how.get("overwrite_models") or not pulled.is_present(place):
        from inference.jobs.importing import folder_pull  # It imports the hub's client.

        weights, limit = how.get("weight_format", ""), flags["max_upload_bytes"]
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that its files are removed.
        folder_pull.pull(address, weights, folder, limit, _print_step)
        place = place if address.file else pulled.model_in(folder)
    if draft:
        _pull_draft(draft, folder, how, flags["max_upload_bytes"])
    if (fresh or not serve) and not pulled.update_graph(folder, place, settings) and not serve:
        raise Rejected(
            f"The model is in {folder}, but its task is not known. Give --task, or serve it "
            "without --pull."
        )
    if serve:
        flags["model_name"] = flags["model_name"] or address.repository
        flags["model_path"] = str(folder if place == pulled.model_in(folder) else place)
        given.setdefault("target_device", "AUTO")
    else:
        click.echo(f"Model: {address.repository} is in {folder}")


def _pull_draft(source: str, home: Path, how: dict[str, Any], limit: int) -> None:
    from inference.jobs.importing import folder_pull

    folder = home / task_flags.draft_folder_name(source)
    try:
        address = hub_links.parse(source)
        if how.get("overwrite_models") or not pulled.is_present(folder):
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
            folder_pull.pull(address, how.get("weight_format", ""), folder, limit, _print_step)
    except Rejected as error:  # A draft only adds speed, so the model is served without it.
        click.echo(f"Warning: --draft_source_model could not be pulled. {error}", err=True)


def _print_step(message: Message) -> None:
    if message.step:
        click.echo(message.step, err=True)
