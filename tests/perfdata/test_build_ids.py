"""retread buildid-list."""

import re
import subprocess

import pytest
from support import perfdata as pd
from support.recordings import everything

APP = "000102030405060708090a0b0c0d0e0f10111213 /opt/app\n"
SHORT = "0001020304050607                         /opt/libshort.so\n"


def sampled_in(path, **mapping):
    data = pd.Recording()
    data.event()
    data.mmap(7, 0x1000, 0x1000, path, **mapping)
    data.mmap(7, 0x5000, 0x1000, "/opt/unused", build_id=b"\xee" * 20)
    data.sample(pid=7, ip=0x1000, time=1)
    return data


def test_listed_ids_are_padded_and_sorted(retread, tmp_path):
    assert retread("buildid-list", "-i", everything().write(tmp_path / "data")) == APP + SHORT


def test_with_hits(retread, tmp_path):
    data = sampled_in("/opt/app")
    data.build_id("/opt/app", bytes(range(20)))
    data.build_id("/opt/unused", b"\xee" * 20)
    path = data.write(tmp_path / "data")
    assert retread("buildid-list", "-i", path) == APP + "ee" * 20 + " /opt/unused\n"
    assert retread("buildid-list", "-i", path, "-H") == APP


def test_ids_in_mappings(retread, tmp_path):
    path = sampled_in("/opt/app", build_id=bytes(range(20))).write(tmp_path / "data")
    assert retread("buildid-list", "-i", path) == APP


def test_the_file_on_disk_does_not_speak_for_the_recording(retread, tmp_path):
    path = sampled_in(retread.path).write(tmp_path / "data")
    assert retread("buildid-list", "-i", path) == f"{'':40} {retread.path}\n"


def test_a_program(retread):
    notes = subprocess.run(["readelf", "-n", retread.path], capture_output=True, text=True, check=True).stdout
    assert retread("buildid-list", "-i", retread.path) == re.search(r"Build ID: (\w+\n)", notes)[1]


def test_control_characters_are_escaped(retread, tmp_path):
    data = sampled_in("/opt/app")
    data.build_id("/a\033[2J\nb", bytes(20))
    assert retread("buildid-list", "-i", data.write(tmp_path / "data")) == "00" * 20 + " /a\\x1b[2J\\x0ab\n"


@pytest.mark.parametrize("options", [[], ["-H"]])
def test_perf_agrees(reference, tmp_path, options):
    arguments = ("buildid-list", "-i", everything().write(tmp_path / "data"), *options)
    assert reference(*arguments)
