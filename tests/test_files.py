import os
import stat

import pytest

from device.domain.errors import EarisError
from device.files import OutputKind, is_missing, open_atomic, open_output

NOTE = OutputKind("a note", lambda file: file.read(4) == b"note")


def write_note(path, *, force=False):
    with open_output(path, NOTE, force=force) as file:
        file.write(b"note: new")


def test_failed_write_keeps_the_old_content_and_leaves_no_temporary_file(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(RuntimeError), open_atomic(tmp_path / "file") as file:
        file.write(b"new")
        raise RuntimeError
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("file", b"old")]


@pytest.mark.parametrize(("overwrite", "expected"), [(True, b"second"), (False, b"first")])
def test_existing_file_is_replaced_only_with_overwrite(tmp_path, overwrite, expected):
    for content in (b"first", b"second"):
        with open_atomic(tmp_path / "file", overwrite=overwrite) as file:
            file.write(content)
    [path] = tmp_path.iterdir()
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (expected, 0o600)


def test_write_error_names_the_path(tmp_path):
    with pytest.raises(EarisError, match=r"cannot write .*absent/file: No such file"):
        write_note(tmp_path / "absent/file")


@pytest.mark.parametrize(("content", "force"), [(b"note: old", False), (b"", False), (b"other", True)])
def test_output_replaces_its_own_kind_an_empty_file_or_any_file_with_force(tmp_path, content, force):
    (tmp_path / "file").write_bytes(content)
    write_note(tmp_path / "file", force=force)
    assert (tmp_path / "file").read_bytes() == b"note: new"


def test_output_keeps_a_file_of_another_kind(tmp_path):
    (tmp_path / "file").write_bytes(b"other")
    with pytest.raises(EarisError, match="exists, and is not a note: choose another name, or add --force"):
        write_note(tmp_path / "file")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"other"]


@pytest.mark.parametrize("create_node", [os.mkdir, os.mkfifo])
def test_force_replaces_only_a_regular_file(tmp_path, create_node):
    create_node(tmp_path / "node")
    with pytest.raises(EarisError, match="not a regular file"):
        write_note(tmp_path / "node", force=True)


def test_path_that_cannot_be_inspected_is_not_reported_missing(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert (is_missing(tmp_path), is_missing(tmp_path / "absent")) == (False, True)
    with pytest.raises(OSError, match="symbolic links"):
        is_missing(tmp_path / "loop")
