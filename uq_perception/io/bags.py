"""Reading bags of any kind, and writing rosbag2 folders in MCAP."""

import heapq
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePath

import zstandard
from rosbags import interfaces
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from uq_perception.core.errors import InputError
from uq_perception.io.codec import TF_STATIC, Message, typestore
from uq_perception.io.config import read_yaml
from uq_perception.io.files import list_files
from uq_perception.io.source import Source, Topic
from uq_perception.io.storage import McapFile, Ros1File, SqliteFile

METADATA = "metadata.yaml"

_READERS: dict[str, Callable[[Path], Source]] = {
    ".mcap": McapFile,
    ".db3": SqliteFile,
    ".bag": Ros1File,
}
_SUFFIXES = (*_READERS, ".zstd")
_NO_LIMIT = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    1,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    _NO_LIMIT,
    _NO_LIMIT,
    interfaces.QosLiveliness.AUTOMATIC,
    _NO_LIMIT,
    avoid_ros_namespace_conventions=False,
)


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / METADATA).exists() or bool(list_files(path, _SUFFIXES))
    return path.suffix.lower() in _SUFFIXES or path.name == METADATA


class Bag:
    """A bag folder or a lone file. Nothing is ever written beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == METADATA else path
        self._scratch = tempfile.TemporaryDirectory()
        files = list_files(self.path, _SUFFIXES) if self.path.is_dir() else [path]
        self._messages_compressed = False
        if (metadata := self.path / METADATA).exists():
            try:
                information = read_yaml(metadata)["rosbag2_bagfile_information"]
                files = [
                    self.path / PurePath(name).name for name in information["relative_file_paths"]
                ]
                self._messages_compressed = (
                    str(information.get("compression_mode")).lower() == "message"
                )
            except (KeyError, TypeError) as error:
                raise InputError(f"{metadata}: not the metadata of a rosbag2 folder") from error
        self._files = [self._open(file) for file in files]
        counts: Counter[tuple[str, str]] = Counter()
        for topic in (topic for file in self._files for topic in file.topics):
            counts[topic.name, topic.type] += topic.messages
        self.topics = [Topic(name, kind, count) for (name, kind), count in sorted(counts.items())]

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        for message in _in_order(self._files, names):
            yield _decompressed(message) if self._messages_compressed else message

    def _open(self, file: Path) -> Source:
        if not file.is_file():
            raise InputError(f"{file}: missing, though {METADATA} lists it")
        if file.suffix.lower() == ".zstd":
            packed, file = file, Path(self._scratch.name, file.stem)
            try:
                with zstandard.open(packed, "rb") as source, file.open("wb") as target:
                    shutil.copyfileobj(source, target)
            except zstandard.ZstdError as error:
                raise InputError(f"{packed}: {error}") from error
        if file.suffix.lower() not in _READERS:
            raise InputError(f"{self.path}: {file.name} is neither MCAP, SQLite nor a ROS 1 bag")
        return _READERS[file.suffix.lower()](file)


@contextmanager
def write_bag(path: Path) -> Iterator[Callable[[Message], None]]:
    """Yields the function that writes a message. Schemas go into the file."""
    writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    connections = {}

    def write(message: Message) -> None:
        if (key := (message.topic, message.type)) not in connections:
            qos = [_LATCHED] if message.topic == TF_STATIC else []
            connections[key] = writer.add_connection(
                *key, typestore=typestore(), offered_qos_profiles=qos
            )
        writer.write(connections[key], message.time_ns, message.data)

    with writer:
        yield write


def _in_order(files: list[Source], names: Collection[str]) -> Iterator[Message]:
    """Merges files that overlap in time, and opens each of a long split bag only when it is due."""
    firsts = (next(file.messages(names), None) for file in files)
    due = [(first.time_ns, number) for number, first in enumerate(firsts) if first]
    heapq.heapify(due)
    reading: dict[int, tuple[Message, Iterator[Message]]] = {}
    while due:
        _, number = heapq.heappop(due)
        if number not in reading:
            rest = files[number].messages(names)
            reading[number] = next(rest), rest
        message, rest = reading.pop(number)
        yield message
        if following := next(rest, None):
            reading[number] = following, rest
            heapq.heappush(due, (following.time_ns, number))


def _decompressed(message: Message) -> Message:
    try:
        return replace(
            message, data=zstandard.ZstdDecompressor().decompressobj().decompress(message.data)
        )
    except zstandard.ZstdError:
        return replace(message, data=b"")  # to be rejected and counted
