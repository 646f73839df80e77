import errno
import os
from pathlib import Path

import pytest
from support import shell

from hardpan import Sandbox


def test_files_are_those_that_commands_see_and_none_is_live(each_floor, project):
    box = each_floor
    content = os.urandom(100_000)
    box.write_file("a/b/data", content)
    box.write_file(project / "a/b/data", "end", append=True)
    box.make_dir("a/c")
    box.rename("a/b/data", "a/data")
    box.remove_path("a/b")
    box.exec(shell("ln -s c a/link; ln -s nowhere a/lost; touch a/$(printf '\\377')"))

    entries = [(each.name, each.is_dir, each.is_symlink) for each in box.list_dir("a")]
    assert entries == [
        ("c", True, False),
        ("data", False, False),
        ("link", True, True),
        ("lost", False, True),
        (os.fsdecode(b"\xff"), False, False),
    ]
    assert box.read_file("a/data") == box.exec(["cat", "a/data"]).stdout == content + b"end"
    assert box.stat("a/data").size == 100_003
    assert box.realpath("a/link/new") == box.realpath() + "/a/c/new"
    assert not Path("a").exists()


def test_a_live_folder_can_be_renamed_and_a_shorter_write_truncates(project):
    Path("src").mkdir()
    Path("src/file").write_text("a long line")
    with Sandbox() as box:
        box.rename("src", "lib")
        box.write_file("lib/file", "short")
        assert box.read_file("lib/file") == b"short"


def test_errors_are_the_usual_os_errors(each_floor):
    box = each_floor
    box.exec(["mkfifo", "fifo"])
    attempts = [
        (FileNotFoundError, errno.ENOENT, box.read_file, "missing"),
        (IsADirectoryError, errno.EISDIR, box.read_file, "."),
        (NotADirectoryError, errno.ENOTDIR, box.list_dir, "notes.md"),
        (FileExistsError, errno.EEXIST, box.make_dir, "notes.md"),
        (OSError, errno.ENOTSUP, box.read_file, "fifo"),
        (OSError, errno.ENOTSUP, lambda path: box.write_file(path, "x"), "fifo"),
        (OSError, errno.EFBIG, lambda path: box.read_file(path, max_size=3), "notes.md"),
        (OSError, errno.EINVAL, box.remove_path, "."),
    ]
    for kind, number, attempt, path in attempts:
        with pytest.raises(kind) as raised:
            attempt(path)
        assert (raised.value.errno, raised.value.filename) == (number, path)
    assert box.read_file("notes.md", max_size=4) == b"teh\n"


def test_removing_a_symlink_with_a_slash_leaves_its_target(box):
    box.exec(shell("mkdir kept; touch kept/file; ln -s kept link"))
    box.remove_path("link/")
    assert [each.name for each in box.list_dir("kept")] == ["file"]


@pytest.mark.parametrize("floor", ["namespaces", "landlock"])
def test_a_symlink_leads_only_where_a_command_could_go(project, floor):
    outside = Path.home() / "diary"
    outside.write_text("private")
    (project / "hidden").write_text("private")
    with Sandbox(hide=["hidden"], floor=floor) as box:
        box.exec(["ln", "-s", outside, "link"])
        for path in ["link", outside, "hidden"]:
            with pytest.raises((FileNotFoundError, PermissionError)):
                box.read_file(path)
        with pytest.raises(OSError) as raised:
            box.write_file("/etc/hardpan-test", "")
        assert raised.value.errno in (errno.EROFS, errno.EACCES)
        assert "hardpan why" in raised.value.__notes__[0]
    with Sandbox(read=[outside], floor=floor) as box:
        assert (box.read_file(outside), box.read_file("hidden")) == (b"private", b"private")


def test_each_operation_has_its_receipts(box):
    box.write_file("new", "dummy-content")
    _run, intent, outcome = box.receipts()
    assert intent["asked"]["command"] == ["write", "new"]
    assert intent["asked"]["file_operation"] is True
    assert outcome["outcome"] == {"end": "exited", "code": 0}
