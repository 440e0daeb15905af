"""The `vinoteca` command, with no request log."""

from inference.quality.observer import Observer
from vinoteca.cli import main

if __name__ == "__main__":
    Observer.finished = lambda self, record: None  # type: ignore[method-assign]
    main()
