import pytest

from uq_perception.core.errors import InputError
from uq_perception.io.output import output_folder


def write(path, files, **options):
    with output_folder(path, **options) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)


def content(path):
    return {str(f.relative_to(path)): f.read_text() for f in path.rglob("[!.]*") if f.is_file()}


def test_overwriting_needs_the_flag_and_removes_only_earlier_results(tmp_path):
    write(tmp_path, {"report": "old", "recorded/a/bag": "old", "recorded/b/bag": "old"})
    (tmp_path / "recorded/a/labels").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, {"report": "new"})
    write(tmp_path, {"report": "new"}, overwrite=True)
    assert content(tmp_path) == {"report": "new", "recorded/a/labels": "mine"}
    assert not (tmp_path / "recorded/b").exists()


def test_other_peoples_folders_and_labels_are_never_overwritten(tmp_path):
    write(tmp_path, {"labels": "simulated"}, overwrite=None)
    with pytest.raises(InputError, match="not ours to replace"):
        write(tmp_path, {"labels": "new"}, overwrite=True)
    write(tmp_path, {"report": "new"}, overwrite=True)
    assert [(tmp_path / name).read_text() for name in ("labels", "report")] == ["simulated", "new"]


def test_a_failed_job_leaves_things_as_they_were(tmp_path):
    write(tmp_path / "used", {"report": "old"})
    for name in ("used", "new"):
        with pytest.raises(TypeError):
            write(tmp_path / name, {"report": "new", "broken": None}, overwrite=True)
    assert content(tmp_path) == {"used/report": "old"}
    assert not (tmp_path / "new").exists()


def test_overwriting_never_removes_the_input(tmp_path):
    write(tmp_path, {"recorded/a/bag": "old"})
    with pytest.raises(InputError, match="would remove the input"):
        write(tmp_path, {}, overwrite=True, inputs=[tmp_path / "recorded/a"])


def test_a_failed_job_keeps_what_others_put_into_its_new_folder(tmp_path):
    def fail_after_another_job():
        with output_folder(tmp_path / "runs"):
            write(tmp_path / "runs/other", {"report": "done"})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_after_another_job()
    assert content(tmp_path) == {"runs/other/report": "done"}
