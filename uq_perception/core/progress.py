"""Progress bars, on standard error so that they never mix with results."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")

console = Console(stderr=True)


def progress(items: Iterable[Item], title: str, total: int | None = None) -> Iterable[Item]:
    return track(items, escape(title), total=total, console=console)
