"""Writes the manual pages and completion scripts from retread's own help, so that they cannot drift from it.

usage: generate.py RETREAD VERSION MANUAL_DIRECTORY OUTPUT...
"""

import sys
from pathlib import Path

from completions import bash_completion, zsh_completion
from help_text import read_program
from man_pages import man_pages


def main(retread: str, version: str, manual: str, *outputs: str) -> None:
    program, commands = read_program(str(Path(retread).resolve()))
    files = man_pages(program, commands, version, manual)
    files |= {"retread": bash_completion(commands), "_retread": zsh_completion(commands)}
    if files.keys() != {Path(output).name for output in outputs}:
        sys.exit(f"packaging/meson.build must list exactly these files: {' '.join(files)}")
    for output in map(Path, outputs):
        output.write_text(files[output.name])


if __name__ == "__main__":
    main(*sys.argv[1:])
