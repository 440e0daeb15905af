"""The registry that a command works on, and how the command ends."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from registry.errors import Rejected, Unreachable
from vinoteca.cli import output
from vinoteca.cli.client import Client
from vinoteca.cli.opening import open_local
from vinoteca.cli.options import registry_options

INTERRUPTED = 130  # The exit code that shells give for Ctrl-C.


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which unlike Ctrl-C also ends a chat."""


@dataclass
class Target:
    data_dir: str
    url: str | None
    api_key: str | None = field(repr=False)
    url_hides_folder: bool = False  # --data_dir was typed, and the URL is from VINOTECA_URL.
    opened: ExitStack = field(default_factory=ExitStack)

    @classmethod
    def of(cls, context: click.Context) -> "Target":
        given, source = context.params, context.get_parameter_source
        typed = [
            name for name in ("data_dir", "url") if source(name) is ParameterSource.COMMANDLINE
        ]
        url = given["url"]
        if "url" in typed and not url:  # As from `--url "$UNSET"`.
            raise click.UsageError("--url is empty.")
        return cls(given["data_dir"], url, given["api_key"], bool(url) and typed == ["data_dir"])

    def __str__(self) -> str:
        return self.url or str(Path(self.data_dir).resolve())

    def is_served(self, client: Client) -> bool:
        """Prints a note if no server is running."""
        if not (served := client.is_served()):
            output.note(f"No server is running on {self}; `vinoteca serve` starts one.")
        return served

    def connect(self, *, create: bool = False, url_wins: bool = False) -> Client:
        """With `create`, a folder that has no registry gets a new one. `url_wins` is for the
        commands of release 0.1.0, which scripts may call with both a folder and VINOTECA_URL."""
        if self.url and self.url_hides_folder:
            if not url_wins:
                raise click.UsageError(
                    "VINOTECA_URL is set, and --data_dir is given. Unset the variable to use the "
                    "folder, or leave out the option to use the server."
                )
            output.note("VINOTECA_URL is set, so --data_dir is not used.")
        client: Client
        if self.url:
            from vinoteca.cli.client.remote import RemoteClient

            client = RemoteClient(self.url, self.api_key)
        else:
            open_local(self.data_dir, create=create, flags="--data_dir or --url")
            from vinoteca.cli.client.local import LocalClient

            client = LocalClient()
        return self.opened.enter_context(closing(client))


def with_target(command: Callable[..., None]) -> Any:
    """Adds the shared options, passes `target`, and reports a failure without a traceback."""

    @registry_options
    @output.json_option
    @wraps(command)
    def run(data_dir: str, url: str | None, api_key: str | None, **arguments: Any) -> None:
        target = Target.of(click.get_current_context())
        try:
            with _signals_interrupt(), target.opened:
                command(target=target, **arguments)
        except BrokenPipeError:
            raise  # Click exits quietly when a reader such as `head` has had enough.
        except (Rejected, OSError) as error:
            usual = "unreachable" if isinstance(error, Unreachable) else "rejected"
            output.failure(str(error), getattr(error, "code", usual))
            raise click.ClickException(output.plain(error)) from None
        except click.ClickException as error:
            output.failure(error.format_message(), "usage" if error.exit_code == 2 else "rejected")
            kind = click.UsageError if error.exit_code == 2 else click.ClickException
            raise kind(output.plain(error.format_message())) from None
        except (KeyboardInterrupt, click.Abort):
            output.failure("Interrupted.", "interrupted")
            output.note("\nInterrupted.")
            raise SystemExit(INTERRUPTED) from None

    return run


def _terminate(*_: object) -> None:
    raise Terminated


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP stop jobs and remove scratch files, as Ctrl-C does."""
    with ExitStack() as stack:
        on_main = threading.current_thread() is threading.main_thread()
        for number in (signal.SIGTERM, signal.SIGHUP) if on_main else ():
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP on purpose.
                signal.signal(number, _terminate)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
