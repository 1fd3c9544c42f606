from contextlib import ExitStack

import pytest

from tests.support.databases import postgres_database
from tests.support.outages import Patient, own_server


@pytest.fixture(scope="session")
def sick_server(postgres_binaries):
    """A server apart from the suite's, since these tests change what all its databases share."""
    with own_server(postgres_binaries) as server:
        yield server


@pytest.fixture
def patient(sick_server, empty_project_far_from_utc):
    with ExitStack() as stack:
        yield Patient(stack.enter_context(postgres_database(sick_server.url)), stack)
