"""Fixtures for the CoreSight tests."""

import pytest
from support.arm_programs import A32, A32_SYMBOLS, write_program


@pytest.fixture(params=["as_perf", "perf"])
def tool(request):
    """Both programs in turn. That perf gives the expected value checks the encoder."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def program(tmp_path):
    return write_program(tmp_path / "prog")


@pytest.fixture
def mixed_program(tmp_path):
    return write_program(tmp_path / "mixed", A32, A32_SYMBOLS, wide=False)


@pytest.fixture
def path(tmp_path):
    """Where a test puts its recording."""
    return tmp_path / "perf.data"
