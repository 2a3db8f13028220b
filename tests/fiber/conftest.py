import pytest
from fiber import sketches


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    sketches.every_format(folder)
    return folder
