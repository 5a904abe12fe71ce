"""The entry point: commands, logging and exit status."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from uq_perception.cli import (
    bench,
    convert,
    evaluate,
    fit,
    inspect,
    prepare,
    replay,
    simulate,
    train,
)
from uq_perception.core.errors import InferenceError, InputError

app = typer.Typer(
    help="Calibrated confidence, predicted IoU and unknown-object masks for cameras and lidars.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(replay.replay, inspect.inspect, convert.convert, simulate.simulate),
    *(fit.fit, evaluate.evaluate, train.train, prepare.prepare, bench.bench),
):
    app.command()(command)


class _StandardError(logging.Handler):
    """Looks the stream up each time, since progress bars swap it while they run."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


@contextmanager
def as_command() -> Iterator[None]:
    """Log to standard error, and end foreseen failures in one line and their exit status."""
    logger, handler = logging.getLogger("uq_perception"), _StandardError()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except (InputError, InferenceError, OSError) as error:
        print("error:", *str(error).split("\n"), file=sys.stderr)
        wrong_input = InputError | FileNotFoundError | PermissionError | NotADirectoryError
        sys.exit(2 if isinstance(error, wrong_input) else 1)
    finally:
        logger.removeHandler(handler)


def main(arguments: list[str] | None = None) -> None:
    with as_command():
        app(arguments, prog_name="uqp")
