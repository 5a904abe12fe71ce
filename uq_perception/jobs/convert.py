"""`uqp convert`: a data set as a rosbag2 folder."""

from pathlib import Path

from uq_perception.core.errors import InputError
from uq_perception.core.progress import progress
from uq_perception.io.bags import write_bag
from uq_perception.io.source import Source


def convert(source: Source, folder: Path) -> int:
    """Returns the number of messages. `folder` must be empty."""
    messages = source.messages([topic.name for topic in source.topics])
    written = 0
    folder.rmdir()  # the writer insists on making it
    with write_bag(folder) as write:
        for message in progress(messages, "Converting", sum(t.messages for t in source.topics)):
            if message.fault:
                raise InputError(message.fault)
            write(message)
            written += 1
    return written
