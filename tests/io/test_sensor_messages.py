from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from uq_perception.core.errors import InputError
from uq_perception.io.codec import (
    COMPRESSED_IMAGE,
    IMAGE,
    POINT_CLOUD,
    SENSOR_OF,
    Message,
    build,
    encode,
)
from uq_perception.io.sensors import decode_sensor

RGB = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)


def decoded(kind, **fields):
    return decode_sensor(encode("/topic", 0, build(kind, **fields)))


def image(pixels, encoding, padding=0, **changes):
    rows = np.pad(
        np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding))
    )
    fields = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1], "data": rows}
    return decoded(IMAGE, encoding=encoding, **fields | changes).rgb


@pytest.mark.parametrize("padding", [0, 3])
def test_one_picture_in_every_colour_order_and_depth(padding):
    opaque = np.full((4, 6, 1), 255, np.uint8)
    forms = {
        "rgb8": RGB,
        "bgr8": RGB[..., ::-1],
        "rgba8": np.dstack([RGB, opaque]),
        "bgra8": np.dstack([RGB[..., ::-1], opaque]),
    }
    for encoding, pixels in forms.items():
        assert np.array_equal(image(pixels, encoding, padding), RGB)
    for order in "<>":
        deep = (RGB[..., 0].astype(int) * 256 + 7).astype(f"{order}u2")
        assert np.array_equal(
            image(deep, "mono16", padding, is_bigendian=order == ">")[..., 1], RGB[..., 0]
        )


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_red_scene_is_red_in_every_bayer_pattern(pattern):
    cell = np.uint8([200 * (colour == "r") for colour in pattern]).reshape(2, 2)
    assert image(np.tile(cell, (4, 4)), f"bayer_{pattern}8")[3, 3].tolist() == [200, 0, 0]


@pytest.mark.parametrize(
    ("encoding", "pair"), [("yuv422", [90, 81, 240, 81]), ("yuyv", [81, 90, 81, 240])]
)
def test_red_is_red_in_both_yuv_orders(encoding, pair):
    assert image(np.uint8(pair).reshape(1, 2, 2), encoding)[0, 0].tolist() == pytest.approx(
        [255, 0, 0], abs=2
    )


def test_a_compressed_image_goes_by_its_bytes_and_not_its_format():
    Image.fromarray(RGB).save(png := BytesIO(), "PNG")
    data = np.frombuffer(png.getvalue(), np.uint8)
    assert np.array_equal(
        decoded(COMPRESSED_IMAGE, format="rgb8; jpeg compressed bgr8", data=data).rgb, RGB
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"step": 5}, "step 5"), ({"width": 10**5, "height": 10**5}, "over 64,000,000")],
)
def test_an_image_whose_sizes_are_wrong_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        image(RGB, "rgb8", **changes)


@given(
    st.permutations(["x", "y", "z", "intensity", "ring"]),
    st.sampled_from([("u1", 2), ("u2", 4), ("f4", 7), ("f8", 8)]),
    st.integers(0, 5),
    st.integers(0, 5),
    st.booleans(),
)
def test_a_cloud_reads_the_same_in_any_layout(names, intensity, gap, row_padding, big):
    types = dict.fromkeys(names, ("f4", 7)) | {"intensity": intensity, "ring": ("u2", 4)}
    offsets = [gap + n * (8 + gap) for n in range(5)]
    formats = [(">" if big else "<") + types[name][0] for name in names]
    records = np.zeros(
        (2, 3), {"names": names, "formats": formats, "offsets": offsets, "itemsize": 80}
    )
    expected = np.arange(24).reshape(2, 3, 4)
    for column, name in enumerate(["x", "y", "z", "intensity"]):
        records[name] = expected[..., column]
    cloud = decoded(
        POINT_CLOUD,
        height=2,
        width=3,
        fields=[
            {"name": n, "offset": o, "datatype": types[n][1], "count": 1}
            for n, o in zip(names, offsets, strict=True)
        ],
        is_bigendian=big,
        point_step=80,
        row_step=240 + row_padding if row_padding else 0,
        data=np.pad(records.view(np.uint8), ((0, 0), (0, row_padding))),
    )
    assert np.array_equal(cloud.points, expected.reshape(6, 4))


def test_a_cloud_one_byte_short_is_refused():
    with pytest.raises(InputError, match="cannot have 31 bytes"):
        decoded(POINT_CLOUD, height=1, width=2, point_step=16, row_step=32, data=np.zeros(31))


@given(st.sampled_from(list(SENSOR_OF)), st.binary(max_size=200))
def test_random_bytes_fail_only_as_wrong_input(kind, body):
    with pytest.raises(InputError):
        decode_sensor(Message("/topic", kind, 0, b"\0\1\0\0" + body))
