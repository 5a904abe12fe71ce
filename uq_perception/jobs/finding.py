"""One line of `uqp doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """An error stops the nodes or loses data. A warning costs speed or a feature."""

    level: Literal["ok", "warning", "error"]
    subject: str
    text: str
    fix: str = ""
