"""A machine on which recordings are made, and which is gone when their bundles are read."""

import shutil

import pytest
from support.archives import read_archive


class Journey:
    """Files go in `machine`, which is also the home directory there."""

    def __init__(self, retread, place):
        self.retread, self.place = retread, place
        self.machine, self.temporary, self.bundle = place / "machine", place / "tmp", place / "b.tar.zst"
        self.machine.mkdir()
        self.temporary.mkdir()

    def there(self, *arguments, **options):
        done = self.retread.run(*arguments, cwd=self.machine, env={"HOME": str(self.machine)}, **options)
        assert done.returncode == 0, done.stderr
        return done

    def here(self, *arguments, **options):
        done = self.retread.run(*arguments, cwd=self.place, env={"TMPDIR": str(self.temporary)}, **options)
        assert list(self.temporary.iterdir()) == []
        return done

    def compare(self, recording, commands, *options, packing=()):
        """Holds each command's output and warnings against the bundle's. Returns all the output."""

        def told(done):
            # The report of check starts with the name of the input.
            return (
                done.returncode,
                done.stdout.partition(", ")[2] if "check" in done.args else done.stdout,
                done.stderr,
            )

        commands = [command.split() for command in commands]
        before = [
            told(self.there(*command, "-i", recording, *options * (command[0] != "buildid-list")))
            for command in commands
        ]
        self.there("bundle", "-i", recording, "-o", self.bundle, *options, *packing)
        shutil.rmtree(self.machine)
        for command, expected in zip(commands, before, strict=True):
            assert expected[1], command
            assert told(self.here(*command, "-i", self.bundle)) == expected, command
        return "".join(output for _, output, _ in before)

    def files(self):
        """What the bundle holds beside the recording, by the last part of each name."""
        entries = read_archive(self.bundle)
        return {name.rpartition("/")[2]: contents for name, contents in entries.items() if "/files/" in name}


@pytest.fixture
def journey(retread, tmp_path):
    return Journey(retread, tmp_path)
