"""`uqp replay`: every frame of a drive through the pipelines and the recorder."""

import logging
from collections.abc import Iterator
from pathlib import Path

from uq_perception.core.errors import InputError
from uq_perception.core.progress import progress
from uq_perception.core.settings import Settings
from uq_perception.curation.recorder import Recorder
from uq_perception.io.codec import SENSOR_OF, Message
from uq_perception.jobs.drive_log import RECORDED, DriveLog, Summary, drive_log
from uq_perception.jobs.playback import Playback
from uq_perception.pipelines.scene import Scene

log = logging.getLogger(__name__)


def replay(playback: Playback, folder: Path, settings: Settings) -> Summary:
    scene = Scene(settings, playback.tasks)
    recorder = Recorder(settings.recorder, folder / RECORDED)
    log.info("Replaying %s", " and ".join(topic.name for topic in playback.sensors))
    with drive_log(folder, playback.source.path, settings) as drive:
        for task, pipeline in scene.pipelines.items():
            drive.summary.runtimes[task] = pipeline.runtime.name
            drive.summary.calibration[task] = pipeline.model.calibration
        for message in progress(_frames(playback, recorder, drive), "Replaying", playback.frames):
            _process(message, scene, recorder, drive)
        recorder.flush()
        drive.summary.recorder_problem = recorder.problem
    return drive.summary


def _frames(playback: Playback, recorder: Recorder, drive: DriveLog) -> Iterator[Message]:
    """The sensor messages; all others go straight to the recorder."""
    for message in playback.messages():
        if message.type in SENSOR_OF:
            yield message
            continue
        try:
            recorder.add(message)
        except InputError as error:
            drive.reject(message, error)


def _process(message: Message, scene: Scene, recorder: Recorder, drive: DriveLog) -> None:
    try:
        answers = [answer for outcome in scene.process(message) for answer in outcome.messages]
        for entry in (message, *answers):
            recorder.add(entry)
            drive.add(entry)
    except InputError as error:
        drive.reject(message, error)
