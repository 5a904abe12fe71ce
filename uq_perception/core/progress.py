"""Progress bars, on standard error so that they never mix with results."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")

_REPORT_EVERY_S = 10.0

console = Console(stderr=True)
log = logging.getLogger(__name__)


def progress(items: Iterable[Item], title: str, total: int | None = None) -> Iterable[Item]:
    return track(items, escape(title), total=total, console=console)


def progress_lines(title: str) -> Callable[[float], None]:
    """Takes the share that is done, and logs it now and then: a node's log can show no bar."""
    last = time.monotonic()

    def show(share: float) -> None:
        nonlocal last
        if time.monotonic() - last >= _REPORT_EVERY_S:
            last = time.monotonic()
            log.info("%s: %.0f%%", title, 100 * share)

    return show
