"""The schema of a model folder's manifest.yaml."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from uq_perception.core.settings import Share
from uq_perception.core.tasks import Task
from uq_perception.meta.trees import Baseline, Blend
from uq_perception.models.images import ImageInput

FORMAT_VERSION = 1
Side = Annotated[int, Field(ge=32, le=4096)]
Family = Literal["detr", "onnx", "torchvision", "centre_pillars", "dino_segmenter"]
TASK_OF: dict[Family, Task] = {
    "detr": "camera",
    "onnx": "camera",
    "torchvision": "camera",
    "centre_pillars": "lidar",
    "dino_segmenter": "segmenter",
}


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class File(_Part):
    """A file in the model folder."""

    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    sha256: str


class Pretrained(_Part):
    """A `transformers` checkpoint: on the hub, or without `hub_name` in the model folder."""

    hub_name: str | None = None
    revision: str | None = None
    sha256: str
    config_sha256: str | None = None  # on the hub, the revision fixes it


class Frames(_Part):
    """Names of data sets, and the `Sample.digest` of each frame."""

    data_sets: list[str] = []
    frames: list[str] = []


class FoldNetwork(_Part):
    """Trained by the same recipe without the drives of the frames `held_out`."""

    weights: File
    held_out: list[str]


class Processing(_Part):
    """size: an ONNX input's height and width, or torchvision's shorter and longest side."""

    score_floor: Share | None = None
    nms_iou: Share | None = None
    input_pixels: Annotated[int, Field(ge=4096, le=4_000_000)] | None = None
    image: ImageInput | None = None
    size: Annotated[list[Side], Field(min_length=2, max_length=2)] | None = None
    anchors: list[PositiveFloat] | None = None


class StoredPredictor(_Part):
    baseline: Baseline
    trees: File | None = None


class StoredMetaModel(_Part):
    features: list[str]
    groups: list[str] | None = None
    classifier: StoredPredictor
    regressor: StoredPredictor
    blend: Blend


class Moments(_Part):
    mean: float
    std: PositiveFloat


class OodScale(_Part):
    """Each score's moments on known scenes, and the thresholds that give the false-alarm rate."""

    moments: dict[str, Moments]
    thresholds: dict[str, float]
    false_alarm_rate: Share


class Fit(_Part):
    """What was fitted on top of the network. `network` is the `Model.digest` it belongs to."""

    calibration: Literal["generic", "fitted"]
    network: str
    feature_versions: dict[str, int]
    on_fold_networks: bool = False
    meta: StoredMetaModel | None = None
    ood: OodScale | None = None
    fitted_on: Frames


class Manifest(_Part):
    format_version: int = FORMAT_VERSION
    family: Family
    classes: Annotated[list[str], Field(min_length=1)]
    processing: Processing
    pretrained: Pretrained | None = None
    weights: File | None = None
    fit: Fit | None = None
    trained_on: Frames = Frames()
    fold_networks: list[FoldNetwork] = []
    ensemble: list[str] | None = None  # each further member's `Model.digest`
