"""Prints libretread's manual page, which is made from its header so that it cannot drift from it.

usage: library_page.py HEADER VERSION
"""

import re
import sys
from pathlib import Path

from man_pages import escape


def paragraphs(comment: str) -> list[str]:
    text = re.sub(r"^ ?/?\*/? ?| ?\*/$", "", comment, flags=re.MULTILINE).strip()
    return [line for part in text.split("\n\n") for line in (".PP", *map(escape, part.splitlines()))]


def entry(block: str) -> list[str]:
    """A comment alone is a heading. Otherwise the declaration comes first, and then what is said of it."""
    found = re.match(r"/\*.*?\*/\n?", block, re.DOTALL)
    comment = found[0] if found else ""
    code = block.removeprefix(comment)
    if not code:
        return [f".SH {comment.strip('/* ').upper()}"]
    lines = [".PP", ".nf", ".ft B", *map(escape, code.splitlines()), ".ft R", ".fi"]
    return [*lines, ".RS 4", *paragraphs(comment)[1:], ".RE"] if comment else lines


def library_page(header: str, version: str) -> str:
    introduction, _, rest = header.partition("#ifndef")
    declarations = rest.partition("push(default)")[2].partition("#pragma")[0]
    lines = [
        f'.TH LIBRETREAD 3 "" "retread {version}" "retread manual"',
        ".nh",
        ".ad l",
        ".SH NAME",
        "libretread \\- read the instructions, branches and samples of a perf.data recording",
        ".SH SYNOPSIS",
        ".B #include <retread.h>",
        ".SH DESCRIPTION",
        *paragraphs(introduction)[1:],
        *(line for block in declarations.strip().split("\n\n") for line in entry(block)),
        ".SH SEE ALSO",
        "\\fBretread\\fR(1), \\fBretread\\-script\\fR(1)",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(library_page(Path(sys.argv[1]).read_text(), sys.argv[2]))
