"""Checks that the folders of src/ include each other in one direction, and that no tag is defined twice.

usage: check_includes.py [CHECKOUT]
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

TABLE = "docs/architecture.md"
TABLE_ROW = re.compile(r"\| *`([\w-]+)/` *\|")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
# An attribute, or a macro for one, may stand between the keyword and the tag.
DEFINITION = re.compile(
    r"\b(?:struct|union|enum)\s+(?:__attribute__\s*\(\([^{};]*?\)\)\s*|[A-Z_]+(?:\([^{};]*?\))?\s+)*"
    r"([a-z_]\w*)\s*(?::[\w\s]+)?\{"
)


def folder_order(root: Path) -> list[str]:
    """The first column of the table whose heading names `src/`."""
    rows = re.search(r"^\|[^|\n]*`src/`.*\n((?:\|.*\n?)+)", (root / TABLE).read_text(), re.MULTILINE)
    return [found[1] for row in (rows[1] if rows else "").splitlines() if (found := TABLE_ROW.match(row))]


def sources(root: Path) -> list[Path]:
    """The C files of src/ and include/, relative to ROOT."""
    return sorted(
        path.relative_to(root) for top in ("src", "include") for path in (root / top).rglob("*.[ch]")
    )


def code_of(path: Path, keep_literals: bool) -> str:
    """The text without its comments, with every line where it was."""

    def blank(found: re.Match[str]) -> str:
        return found[0] if keep_literals and found[0][0] != "/" else " " + "\n" * found[0].count("\n")

    return COMMENT_OR_LITERAL.sub(blank, path.read_text(errors="replace"))


def where(path: Path, found: re.Match[str]) -> str:
    line = found.string.count("\n", 0, found.start()) + 1
    return f"{path}:{line}"


def table_faults(root: Path, order: list[str]) -> Iterator[str]:
    # git leaves a folder behind while it holds an ignored file.
    folders = {path.parts[1] for path in sources(root) if path.parts[0] == "src" and len(path.parts) > 2}
    for name in sorted(folders - set(order)):
        yield f"src/{name}/ is not in the table of folders in {TABLE}"
    for name in sorted(set(order) - folders):
        yield f"{TABLE} lists {name}/, which is not in src/"
    for name in sorted({name for name in order if order.count(name) > 1}):
        yield f"{TABLE} lists {name}/ twice"


def included_folder(root: Path, source: Path, name: str) -> str | None:
    """The folder of src/ in which the compiler would find NAME. A generated header need not exist yet."""
    beside = source.parent / name
    parts = Path(os.path.normpath(beside if (root / beside).is_file() else Path("src", name))).parts
    return parts[1] if len(parts) > 2 and parts[0] == "src" else None


def include_faults(root: Path, order: list[str]) -> Iterator[str]:
    for source in sources(root):
        own = source.parts[1]
        if source.parts[0] == "include":
            own, allowed = "include", []
        elif own in order:
            allowed = order[: order.index(own) + 1]
        else:
            if len(source.parts) == 2:
                yield f"{source} is in no folder of src/"
            continue
        for found in INCLUDE.finditer(code_of(root / source, keep_literals=True)):
            folder = included_folder(root, source, found[1])
            if folder in order and folder not in allowed:
                yield f"{where(source, found)}: {own}/ may not include {found[1]}: {folder}/ is not above it"


def tag_faults(root: Path) -> Iterator[str]:
    places: defaultdict[str, list[str]] = defaultdict(list)
    for source in sources(root):
        for found in DEFINITION.finditer(code_of(root / source, keep_literals=False)):
            places[found[1]].append(where(source, found))
    for tag, (first, *others) in sorted(places.items()):
        if others:
            yield f"{first}: the tag {tag} is also defined at {', '.join(others)}"


def main(root: Path) -> int:
    order = folder_order(root)
    faults = [*table_faults(root, order), *include_faults(root, order), *tag_faults(root)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
