from functools import partial

import pytest

from support import SHARED
from uq_perception.models import detr
from uq_perception.runtimes.export import exported
from uq_perception.runtimes.network import Blueprint

SHAPES = {
    "camera": (1, 3, 384, 1248),
    "lidar": (4, 24, 320, 320),
    "segmenter": (1, 3, 252, 812),
    "yolox_nano": (1, 3, 416, 416),
    "nanodet_m_416": (1, 3, 416, 416),
    "road_segmentation_adas_0001": (1, 512, 896, 3),
}


@pytest.fixture(scope="session")
def tiny(tiny_detr):
    return Blueprint("tiny", partial(detr.build_network, tiny_detr, 20_000))


@pytest.fixture(params=SHAPES)
def graph_file(request, shipped):
    """The name, FP32 file and an input shape of our networks and of other people's."""
    if request.param in shipped:
        path = exported(shipped[request.param].runtime._blueprint)
    elif not (path := SHARED / "models" / f"{request.param}.onnx").exists():
        pytest.skip("needs the models in ../shared/models")
    return request.param, path, SHAPES[request.param]
