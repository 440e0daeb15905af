"""One run of `apply`: read, verify, plan, ask, change, and confirm the result."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import Client
from vinoteca.registry_file import actual, conflicts, planning
from vinoteca.registry_file.applying import Executor
from vinoteca.registry_file.changes import DELETE, Change
from vinoteca.registry_file.format import reading
from vinoteca.registry_file.format.schema import ModelEntry
from vinoteca.registry_file.sources import Sources


def apply(
    path: Path,
    connect: Callable[[], Client],
    *,
    dry_run: bool = False,
    prune: bool = False,
    yes: bool = False,
    timeout: float = 3600,
) -> bool:
    """Returns whether the registry differed from the file. Raises `Rejected` on any failure."""
    wanted, mistakes = reading.read(path)
    client = connect()
    found = actual.read(client, wanted)
    conflicts.check(wanted, found, mistakes, prune)
    mistakes.raise_any()
    with ExitStack() as stack:
        sources = Sources(mistakes, stack)
        sources.gather(client, wanted, found)
        plan = planning.plan(wanted, found, sources.checksums, prune=prune)
        _show(plan)
        _note_unserved(wanted)
        executor = Executor(client, wanted, sources, timeout)
        if plan.changes and not dry_run:
            if count := sum(change.action == DELETE for change in plan.changes):
                output.confirm(f"Make these changes, with {_counted(count, 'deletion')}?", yes)
            try:
                executor.run(plan.changes)
                if not executor.failures:
                    after = actual.read(client, wanted)
                    left = planning.plan(wanted, after, sources.checksums, prune=prune).changes
                    executor.failures += [f"{it.subject}: It still differs." for it in left]
            except Rejected as error:
                executor.failures.append(str(error))
    _report(plan, executor.done, executor.failures, dry_run)
    return bool(plan.changes or plan.warnings)


def _show(plan: planning.Plan) -> None:
    for change in plan.changes:
        output.say(change.describe())
    if plan.extras:
        named = ", ".join(change.subject for change in plan.extras[:10])
        more = f" and {len(plan.extras) - 10:,} more" if len(plan.extras) > 10 else ""
        output.note(f"Not in the file, and kept without --prune: {named}{more}.")
    for warning in plan.warnings:
        output.note(f"Warning: {warning}")


def _note_unserved(wanted: Mapping[str, ModelEntry]) -> None:
    """It is no mistake: a policy may name a version that is still to come, and so may an export."""
    for name, model in wanted.items():
        if model.listed and not (model.live or model.values["require_promotion"]):
            output.note(f"The version policy of '{name}' makes none of its listed versions live.")


def _report(plan: planning.Plan, done: list[Change], failures: list[str], dry_run: bool) -> None:
    result: dict[str, object] = {
        "drift": bool(plan.changes or plan.warnings),
        "changes": [change.as_json() | {"done": change in done} for change in plan.changes],
        "not_in_file": [change.as_json() for change in plan.extras],
        "warnings": plan.warnings,
    }
    total = _counted(len(plan.changes), "change")
    if failures:
        progress = f"Made {len(done)} of {total}. The next run continues from here."
        error = "\n".join([*failures, progress])
        output.result(result | {"error": error, "code": "rejected"})
        raise Rejected(error)
    output.result(result)
    if not plan.changes:
        output.say("No changes." if plan.warnings else "No changes. The registry matches the file.")
    else:
        output.say(f"{total} to make. This was a dry run." if dry_run else f"Made {total}.")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
