"""The flags that `serve` shares with OpenVINO Model Server."""

import os
import re
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from registry.contract import json_files, scopes
from registry.contract.specs import Monitoring
from registry.ovms.paths import resolve
from registry.ovms.scan import Origin
from registry.ovms.schema import SETTINGS
from vinoteca.cli import ovms_repository, task_flags
from vinoteca.cli.opening import export, refusals
from vinoteca.cli.options import SWITCH, all_of, option

_FLAG_TYPES: dict[Any, dict[str, Any]] = {int: {"type": int}, bool: SWITCH}  # Others are text.
_MODEL_FLAGS = {
    name: _FLAG_TYPES.get(each, {}) for name, each in SETTINGS.items()
} | task_flags.FLAGS
_IGNORED = {
    "rest_workers": "it counts threads; for more processes, use --replicas",
    "custom_node_resources_cleaner_interval_seconds": "Python frees what a custom node used",
    "verbose_response": "replies have no debugging part",
    "allowed_local_media_path": "a request never makes the server read a file",
    "grpc_workers": "it counts threads; for more processes, use --replicas",
    "grpc_max_threads": "a gRPC call takes no thread of its own",
    "grpc_memory_quota": "--max_pending_bytes and each model's queue bound the memory",
}
_REFUSED = {
    "extra_quantization_params": "Export the model with optimum-cli, and give --model_path.",
    "configure": "Give the task's flags when you serve the model, or to --pull.",
}
_ANY_PATH = click.Path(readable=False)  # It checks nothing, and lets a shell complete the path.

options = all_of(
    option(
        "config_path",
        type=_ANY_PATH,
        metavar="FILE",
        help="Serve the models of an OVMS config.json.",
    ),
    option("model_name", help="Serve one model under this name. It takes OVMS's per-model flags."),
    option(
        "model_path",
        type=_ANY_PATH,
        metavar="PATH",
        help="The folder or URL with that model's versions.",
    ),
    ovms_repository.options,
    option(
        "file_system_poll_wait_seconds",
        type=click.FloatRange(0, 1e6),
        default=1,
        help="How often to scan the config file and its folders for changes. 0 is never.",
    ),
    option(
        "sequence_cleaner_poll_wait_minutes",
        type=click.FloatRange(0, 1e6),
        default=5,
        help="How often to drop idle sequences. 0 is never.",
    ),
    option("api_key_file", metavar="FILE", help="A file whose first word is an API key."),
    option("allowed_origins", help="Web pages that may call models, with commas between; or *."),
    option("allowed_methods", help="The methods that --allowed_origins may use. By default, all."),
    option("allowed_headers", help="The headers that --allowed_origins may send. By default, all."),
    option("allow_credentials", help="Let --allowed_origins send credentials.", **SWITCH),
    option(
        "allowed_media_domains",
        help="Hosts from which a chat's images may be fetched, with commas between; or all.",
    ),
    option("grpc_channel_arguments", help="gRPC's own options, as name=value,name=value."),
    option("log_path", metavar="FILE", help="Also append the log to this file."),
    option("metrics_enable", help="On by default; false switches /metrics off.", **SWITCH),
    option("metrics_list", help="Which of OVMS's metrics to show, with commas between."),
    *(click.option(f"--{name}", hidden=True, **each) for name, each in _MODEL_FLAGS.items()),
    *(
        click.option(f"--{name}", hidden=True, is_flag=False, flag_value="true", default=None)
        for name in (*_IGNORED, *_REFUSED)
    ),
)


def pop_origin(flags: dict[str, Any]) -> tuple[Origin, float]:
    """Returns where the models come from, and the poll time. It removes the flags that it uses."""
    for name, advice in _REFUSED.items():
        if flags.pop(name) is not None:
            raise click.UsageError(f"--{name} is not supported. {advice}")
    for name, reason in _IGNORED.items():
        if flags.pop(name) is not None:
            click.echo(f"Warning: --{name} is ignored, since {reason}.", err=True)
    with refusals():
        origin = _origin(flags)
    secret = _key(flags.pop("api_key_file")) or (origin and os.environ.get("API_KEY", "").strip())
    export(
        origin=msgspec.json.encode(origin).decode(),
        grpc_options=msgspec.json.encode(_pairs(flags.pop("grpc_channel_arguments"))).decode(),
        allowed_media_domains=flags.pop("allowed_media_domains"),
        file_key_digest=scopes.digest(secret) if secret else "",
    )
    try:
        if flags["log_path"]:
            Path(flags["log_path"]).open("a").close()
    except OSError as error:
        raise click.UsageError(f"Cannot write --log_path: {error}") from None
    return origin, flags.pop("file_system_poll_wait_seconds")


def _origin(flags: dict[str, Any]) -> Origin:
    given = {key: value for key in _MODEL_FLAGS if (value := flags.pop(key)) is not None}
    for key, value in given.items():
        if str(value).lstrip().startswith("{"):
            given[key] = json_files.parse(value, f"--{key}")
    device = given.get("target_device")
    ovms_repository.act(flags, given)
    path, name, base = (flags.pop(each) for each in ("config_path", "model_name", "model_path"))
    enable, listed = flags.pop("metrics_enable"), flags.pop("metrics_list")
    chosen = tuple(word.strip() for word in listed.split(",")) if listed else None
    monitoring = Monitoring(enable is not False, chosen)
    if bool(name) != bool(base) or (path and name):
        raise click.UsageError("Give either --config_path, or --model_name with --model_path.")
    if not name:
        if given:
            raise click.UsageError(f"--{min(given)} goes with --model_name and --model_path.")
        return Origin(path=(path and resolve(path, Path.cwd())) or "", monitoring=monitoring)
    overrides = task_flags.take(given)
    if device:  # The flag wins over a graph's device, and a default does not.
        overrides["target_device"] = device
    origin = Origin.of_one(given | {"name": name, "base_path": base}, overrides)
    return replace(origin, monitoring=monitoring)


def _pairs(text: str | None) -> dict[str, int | str]:
    pairs: dict[str, int | str] = {}
    for pair in text.split(",") if text else ():
        name, _, value = (part.strip() for part in pair.partition("="))
        whole = re.fullmatch(r"-?[0-9]{1,100}", value)
        if not (name and value) or (whole and abs(int(value)) >= 2**31):
            raise click.UsageError(
                f"--grpc_channel_arguments has '{pair}'. Write name=value, with a text or a "
                "32-bit number."
            )
        pairs[name] = int(value) if whole else value
    return pairs


def _key(path: str | None) -> str:
    try:
        lines = Path(path).read_text("utf-8-sig").split() if path else [""]
    except (OSError, UnicodeError) as error:
        raise click.UsageError(f"Cannot read --api_key_file: {error}") from None
    if not lines:
        raise click.UsageError(f"{path} holds no key.")
    return lines[0]
