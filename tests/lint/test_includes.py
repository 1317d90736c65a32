"""scripts/check_includes.py, on small checkouts."""

import subprocess
import sys

import pytest
from support.elf import put
from support.program import ROOT

TABLE = (
    "| Folder in `src/` | Job |\n|---|---|\n| `base/` | Bytes |\n| `flow/` | Runs |\n| `cli/` | Options |\n"
)
SOUND = {
    "docs/architecture.md": f"{TABLE}\n| Elsewhere | Job |\n|---|---|\n| `tests/` | Tests |\n",
    "include/retread.h": "enum { A };\nenum { B };\nstruct retread_query { int size; };\n",
    "src/base/text.h": '#include "retread.h"\n#include <sys/un.h>\nstruct text { int a; };\nstruct run;\n',
    "src/flow/pt/run.h": '#include "base/text.h"\n#include "flow/step.h"\nstruct run { int a; };\n',
    "src/flow/step.h": '/*\n#include "cli/main.h"\nstruct text { */\nchar *s = "struct run {";\n',
    "src/cli/main.h": '#include "flow/pt/run.h"\nstruct text f(void) { return (struct text){0}; }\n',
}


@pytest.fixture
def faults(tmp_path):
    """The lines that the check prints for the sound checkout with the given files put in."""

    def run(files):
        for name, text in (SOUND | files).items():
            put(tmp_path / name, text)
        command = [sys.executable, ROOT / "scripts/check_includes.py", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == bool(done.stderr)
        return done.stderr.splitlines()

    return run


def test_a_sound_checkout_passes(faults):
    assert faults({}) == []


@pytest.mark.parametrize("name", ['"cli/main.h"', "<cli/main.h>", '"../../cli/main.h"', '"cli/generated.h"'])
def test_an_include_from_below(faults, name):
    assert faults({"src/flow/pt/run.c": f"/* one\n   two */\n#  include {name}\n"}) == [
        f"src/flow/pt/run.c:3: flow/ may not include {name[1:-1]}: cli/ is not above it"
    ]


def test_the_public_header_includes_nothing_from_src(faults):
    (fault,) = faults({"include/retread.h": '#include "base/text.h"\n'})
    assert fault.startswith("include/retread.h:1: include/ may not include base/text.h")


@pytest.mark.parametrize(
    "files, fault",
    [
        ({"src/view/view.c": ""}, "src/view/ is not in the table of folders in docs/architecture.md"),
        ({"src/loose.c": ""}, "src/loose.c is in no folder of src/"),
        (
            {"docs/architecture.md": TABLE + "| `gone/` | |\n"},
            "docs/architecture.md lists gone/, which is not in src/",
        ),
        ({"docs/architecture.md": TABLE + "| `cli/` | |\n"}, "docs/architecture.md lists cli/ twice"),
    ],
)
def test_the_table_and_the_folders_differ(faults, files, fault):
    assert faults(files) == [fault]


def test_a_missing_table(faults):
    assert len(faults({"docs/architecture.md": "# Architecture\n"})) == 3


@pytest.mark.parametrize(
    "definition",
    [
        "struct text {",
        "union text\n{",
        "enum text {",
        "struct __attribute__((packed)) text {",
        "struct PACKED text {",
    ],
)
def test_a_tag_defined_twice(faults, definition):
    assert faults({"src/cli/main.c": f"\n{definition} X }};\n"}) == [
        "src/base/text.h:3: the tag text is also defined at src/cli/main.c:2"
    ]
