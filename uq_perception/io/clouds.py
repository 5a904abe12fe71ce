"""Points of sensor_msgs/PointCloud2 messages."""

from typing import Any

import numpy as np

from uq_perception.core.errors import InputError
from uq_perception.core.types import Array, Cloud
from uq_perception.io.codec import POINT_CLOUD, build, header_fields

MAX_POINTS = 10_000_000
INTENSITY_NAMES = ("intensity", "reflectivity", "reflectance", "i")

_DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
_FLOAT32 = 7


def to_points(cloud: Any) -> Array:
    """(points, 4) float32: x, y, z, and intensity or zero. Points that are not finite stay."""
    count, packed_row = cloud.width * cloud.height, cloud.width * cloud.point_step
    if count > MAX_POINTS:
        raise InputError(f"a cloud of {count:,} points is over the limit of {MAX_POINTS:,}")
    # Some drivers leave row_step wrong, so it counts only where the data needs it.
    row_step = packed_row if len(cloud.data) == packed_row * cloud.height else cloud.row_step
    if row_step < packed_row or len(cloud.data) != row_step * cloud.height:
        raise InputError(
            f"a {cloud.width}x{cloud.height} cloud with point_step {cloud.point_step} and "
            f"row_step {cloud.row_step} cannot have {len(cloud.data)} bytes"
        )
    points = np.zeros((cloud.height, cloud.width, 4), np.float32)
    if not count:
        return points.reshape(0, 4)
    fields = {field.name.lower(): field for field in cloud.fields}
    if not {"x", "y", "z"} <= fields.keys():
        raise InputError(f"a cloud needs the fields x, y and z, found {sorted(fields)}")
    intensity = [name for name in INTENSITY_NAMES if name in fields][:1]
    for column, name in enumerate(["x", "y", "z", *intensity]):
        field = fields[name]
        if field.datatype not in _DATATYPES:
            raise InputError(f"the cloud's field {name} has the unknown datatype {field.datatype}")
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _DATATYPES[field.datatype])
        if field.offset + dtype.itemsize > cloud.point_step:
            raise InputError(
                f"the cloud's field {name} ends after its point_step {cloud.point_step}"
            )
        strides = (row_step, cloud.point_step)
        points[..., column] = np.ndarray(points.shape[:2], dtype, cloud.data, field.offset, strides)
    return points.reshape(-1, 4)


def cloud_message(cloud: Cloud) -> Any:
    names = ("x", "y", "z", "intensity")
    return build(
        POINT_CLOUD,
        header=header_fields(cloud.header),
        height=1,
        width=len(cloud.points),
        fields=[
            {"name": n, "offset": 4 * i, "datatype": _FLOAT32, "count": 1}
            for i, n in enumerate(names)
        ],
        point_step=16,
        row_step=16 * len(cloud.points),
        data=np.ascontiguousarray(cloud.points, "<f4").view(np.uint8),
    )
