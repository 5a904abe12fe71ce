import pytest

from support import REPOSITORY
from uq_perception.core.errors import InputError
from uq_perception.core.settings import Settings, describe
from uq_perception.io.config import read_settings


@pytest.mark.parametrize(
    "text",
    [
        "camera:\n  threshold: 0.25\n",
        "\ufeff# mine\r\ncamera:\r\n\r\n  threshold: '0.25'\r\nlidar:\r\n",
        "camera.threshold: 2.5e-1",
        "/**:\n  ros__parameters:\n    camera: {threshold: 0.25}\n",
    ],
)
def test_a_settings_file_reads_the_same_however_it_was_typed(tmp_path, text):
    (path := tmp_path / "settings.yaml").write_bytes(text.encode())
    assert read_settings(path).flat() == Settings().flat() | {"camera.threshold": 0.25}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("camera: {treshold: 0.2}", "nearest is 'camera.threshold'"),
        ("camera: {threshold: 2}", "camera.threshold: .* less than or equal to 1"),
        ("camera:\n  threshold: 0,2", "valid number"),
        ("camera: {threshold: 0.1}\ncamera: {model: x}", "duplicate key"),
        ("camera:\n\tthreshold: 0.2", "not valid YAML"),
        ("/**: {ros__parameters: [a]}", "under ros__parameters"),
        ("/**: {ros_parameters: {a: 1}}", "unknown setting"),
        ("- camera", "found a list"),
    ],
)
def test_a_wrong_settings_file_names_the_cause(tmp_path, text, cause):
    (path := tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(InputError, match=f"settings.yaml.*{cause}"):
        read_settings(path)


def test_class_thresholds_go_before_the_general_one():
    camera = Settings().updated({"camera.class_thresholds.Traffic Light": 0.9}, "test").camera
    assert (camera.threshold_for("traffic light"), camera.threshold_for("car")) == (0.9, 0.5)


def test_the_example_file_holds_the_defaults():
    example = read_settings(REPOSITORY / "config" / "settings.yaml").flat()
    assert example == Settings().flat() | {"camera.class_thresholds.person": 0.5}


def test_the_table_in_the_docs_is_the_schema():
    import json

    table = "".join(
        f"| `{name}` | `{json.dumps(default)}` | {meaning} |\n"
        for name, (default, meaning) in describe().items()
    )
    assert table in (REPOSITORY / "docs" / "settings.md").read_text(), f"paste this:\n{table}"
