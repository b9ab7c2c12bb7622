import pytest

from tests.explore.support import Store


@pytest.fixture
def store():
    return Store()
