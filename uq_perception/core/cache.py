"""The folder for what can be made again: exports, engines, verdicts, checkpoints."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("UQP_CACHE") or shared / "uq_perception")


def cache_path(kind: str, key: object, suffix: str) -> Path:
    """The file for `key`, whose repr must name everything that the content depends on."""
    folder = cache_folder() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder / (hashlib.sha256(repr(key).encode()).hexdigest()[:24] + suffix)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a place to write to; `path` appears whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        yield (partial := Path(folder) / path.name)
        # Or a power cut could leave the name without the bytes.
        for written in filter(Path.is_file, Path(folder).rglob("*")):
            with written.open("rb") as file:
                os.fsync(file.fileno())
        partial.replace(path)
