import sys

import pytest
from absl import flags

from _affect_jax.running.arguments import with_flag_files, with_wildcards_expanded


def test_flag_files_are_read_as_abseil_reads_them(tmp_path):
    inner, outer = tmp_path / "inner", tmp_path / "outer"
    inner.write_text("--b=2 3\n\n// A remark\n")
    outer.write_text(f"# A remark\n  --a=1 \n--flagfile={inner}\nword")
    line = ["x", f"--flagfile={outer}", "-flagfile", str(inner), "--c", "--", "--flagfile=text"]
    assert list(with_flag_files(line)) == flags.FlagValues().read_flags_from_files(line)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flag_files_as_notepad_and_powershell_save_them(tmp_path, encoding):
    (tmp_path / "flags").write_bytes("--out=Müller\\地図\r\n--overlay\r\n".encode(encoding))
    read = with_flag_files([f"--flagfile={tmp_path / 'flags'}"])
    assert list(read) == ["--out=Müller\\地図", "--overlay"]


def test_a_flag_file_may_not_include_itself(tmp_path):
    (tmp_path / "flags").write_text(f"--flagfile={tmp_path / 'flags'}")
    with pytest.raises(flags.Error, match="includes itself"):
        list(with_flag_files([f"--flagfile={tmp_path / 'flags'}"]))


def test_wildcards_are_expanded_only_where_the_shell_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b[1].jpg", "a[1].jpg", "a1.jpg", ".hidden[1].jpg"):
        (tmp_path / name).touch()
    line = ["*[1].jpg", "*.png", "--config.frozen=*"]
    monkeypatch.setattr(sys, "platform", "win32")
    assert list(with_wildcards_expanded(line)) == ["a[1].jpg", "b[1].jpg", *line[1:]]
    monkeypatch.setattr(sys, "platform", "linux")
    assert list(with_wildcards_expanded(line)) == line
