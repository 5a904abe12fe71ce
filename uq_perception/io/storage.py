"""Single bag files: MCAP, SQLite and ROS 1.

They are opened directly, because readers that go by metadata.yaml can silently find no messages.
"""

import logging
import shutil
import sqlite3
import struct
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import zstandard
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Channel, Schema
from mcap.records import Message as McapMessage
from mcap.summary import Summary
from rosbags import rosbag1

from uq_perception.core.errors import InputError
from uq_perception.io.codec import Message, typestore
from uq_perception.io.source import Topic

_MCAP_ERRORS = (
    McapError,
    struct.error,
    ValueError,
    zstandard.ZstdError,
    OverflowError,
    MemoryError,
)
# Damage shows as its decompressors' errors and failed assertions, too.
_ROS1_ERRORS = (
    rosbag1.ReaderError,
    AssertionError,
    RuntimeError,
    OSError,
    ValueError,
    KeyError,
    struct.error,
)

log = logging.getLogger(__name__)


class McapFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._summary = self._read_summary()
        counts: Counter[tuple[str, str]] = Counter()
        if self._summary and self._summary.statistics:
            for number, channel in self._summary.channels.items():
                kind = _mcap_type(self._summary.schemas.get(channel.schema_id))
                counts[channel.topic, kind] += self._summary.statistics.channel_message_counts.get(
                    number, 0
                )
        else:
            counts.update(
                (channel.topic, _mcap_type(schema)) for schema, channel, _ in self._records(None)
            )
            log.warning("%s was cut off or has no index: reading %d messages", path, counts.total())
        self.topics = [Topic(name, kind, count) for (name, kind), count in counts.items()]

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        for schema, channel, record in self._records(names):
            kind = _mcap_type(schema)
            data = (
                _from_ros1(record.data, kind) if channel.message_encoding == "ros1" else record.data
            )
            yield Message(channel.topic, kind, record.log_time, data)

    def _read_summary(self) -> Summary | None:
        with self.path.open("rb") as file:
            try:
                reader = SeekingReader(file)
            except _MCAP_ERRORS as error:
                raise InputError(f"{self.path}: not an MCAP file") from error
            try:
                return reader.get_summary()
            except (*_MCAP_ERRORS, OSError):
                return None

    def _records(
        self, names: Collection[str] | None
    ) -> Iterator[tuple[Schema | None, Channel, McapMessage]]:
        indexed = bool(self._summary and self._summary.chunk_indexes)
        with self.path.open("rb") as file:
            reader = SeekingReader(file) if indexed else NonSeekingReader(file)
            try:
                yield from reader.iter_messages(names, log_time_order=indexed)
            except _MCAP_ERRORS as error:
                if self._summary:  # otherwise this is where the recording was cut off
                    raise InputError(f"{self.path}: damaged: {error}") from error


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._copy = path
        if (journal := path.with_name(path.name + "-wal")).exists() and journal.stat().st_size:
            # An unfinished recording: SQLite has to write to recover it, so it gets a copy.
            self._scratch = tempfile.TemporaryDirectory()
            shutil.copyfile(journal, Path(self._scratch.name, journal.name))
            self._copy = shutil.copyfile(path, Path(self._scratch.name, path.name))
        with self._connect() as database:
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY 1"))
            rows = database.execute("SELECT id, name, type FROM topics")
            self.topics = [
                Topic(name, _ros2_name(kind), counts.get(n, 0)) for n, name, kind in rows
            ]

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        query = f"""
            SELECT name, type, timestamp, data FROM messages JOIN topics ON topics.id = topic_id
            WHERE name IN ({",".join("?" * len(names))}) ORDER BY timestamp
        """
        with self._connect() as database:
            for name, kind, time_ns, data in database.execute(query, [*names]):
                yield Message(name, _ros2_name(kind), time_ns, data)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        address = self._copy.resolve().as_uri() + (
            "?immutable=1" if self._copy == self.path else ""
        )
        try:
            with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: not a readable rosbag2 database: {error}") from error


class Ros1File:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as reader:
            self.topics = [
                Topic(c.topic, _ros2_name(c.msgtype), c.msgcount) for c in reader.connections
            ]

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        with self._open() as reader:
            if connections := [c for c in reader.connections if c.topic in names]:
                for connection, time_ns, data in reader.messages(connections):
                    kind = _ros2_name(connection.msgtype)
                    yield Message(connection.topic, kind, time_ns, _from_ros1(data, kind))

    @contextmanager
    def _open(self) -> Iterator[rosbag1.Reader]:
        try:
            with rosbag1.Reader(self.path) as reader:
                yield reader
        except _ROS1_ERRORS as error:
            raise InputError(f"{self.path}: not a readable ROS 1 bag: {error}") from error


def _mcap_type(schema: Schema | None) -> str:
    return _ros2_name(schema.name) if schema else ""


def _ros2_name(kind: str) -> str:
    return kind.replace("/", "/msg/") if kind.count("/") == 1 else kind


def _from_ros1(data: bytes, kind: str) -> bytes:
    """A message that cannot be converted is passed on empty, to be rejected and counted."""
    try:
        return bytes(typestore().ros1_to_cdr(data, kind))
    except Exception:  # noqa: BLE001  (generated code, which fails in many ways on bad bytes)
        return b""
