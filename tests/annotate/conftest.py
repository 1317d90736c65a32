import pytest
from annotate.chromium import chromium, show  # noqa: F401
from annotate.programs import TARGETS, Program, assemble, function
from support.terminal import terminal  # noqa: F401


@pytest.fixture(scope="session")
def primes(tmp_path_factory):
    """The x86-64 build of primes.c."""
    return Program(TARGETS["x86_64"], tmp_path_factory.mktemp("primes"))


@pytest.fixture(scope="session")
def samples(primes):
    """A recording of it."""
    return primes.record()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A loop that calls a function three times. Its addresses and text are the same with any toolchain."""
    top = function(
        "top",
        "mov $3,%ecx",  # 401000
        "1: call leaf",  # 401005
        "dec %ecx",  # 40100a
        "jne 1b",  # 40100c
        "mov $60,%eax",  # 40100e
        "xor %edi,%edi",  # 401013
        "syscall",  # 401015
    )
    leaf = function("leaf", "inc %edx", "ret")  # 401017, 401019
    return assemble(tmp_path_factory.mktemp("tiny"), top + leaf)
