"""Lists what the project offers, one item a line. Each release stores its list."""

import inspect

import click
from drf_spectacular.generators import SchemaGenerator

import vinoteca
from inference.protocols.metrics.families import FAMILIES
from tests.access import table
from vinoteca.celery import app
from vinoteca.cli import main


def offered():
    return sorted({*_commands(), *_routes(), *_api_fields(), *_metrics(), *_exports(), *_tasks()})


def _commands(group=main, prefix=""):
    for word, command in group.commands.items():
        if not command.hidden:
            yield f"command {(name := prefix + word)}"
            if isinstance(command, click.Group):
                yield from _commands(command, f"{name} ")
            for option in (each for each in command.params if isinstance(each, click.Option)):
                yield from (f"flag {name} {flag}" for flag in option.opts + option.secondary_opts)
                if option.envvar:
                    yield f"variable {name} {option.envvar}"


def _routes():
    """The tests of access call each of these on a real server."""
    for routes in (table.INFERENCE, table.GRPC, table.API):
        yield from (f"route {route}" for route in routes)


def _api_fields():
    schemas = SchemaGenerator().get_schema(public=True)["components"]["schemas"]
    for name, schema in schemas.items():
        yield from (f"field {name}.{field}" for field in schema.get("properties", ()))


def _metrics():
    return (f"metric {name}" for name in FAMILIES)


def _exports():
    for name in vinoteca.__all__:
        yield f"export {name}"
        exported = getattr(vinoteca, name)
        members = {*vars(exported), *inspect.get_annotations(exported)}
        public = [each for each in members if not each.startswith("_")]
        for member in public + ["__init__"] * (name == "Server"):  # Users build nothing else.
            yield f"export {name}.{member}"
            if inspect.isfunction(method := getattr(exported, member, None)):
                arguments = list(inspect.signature(method).parameters)[1:]
                yield from (f"export {name}.{member}({each})" for each in arguments)


def _tasks():
    app.loader.import_default_modules()
    return (f"task {name}" for name in app.tasks if name.startswith("vinoteca."))


def write(path):
    path.write_text("".join(f"{line}\n" for line in offered()), "utf-8")
