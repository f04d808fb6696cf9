import pytest
from odd_files import pipe, read


@pytest.fixture
def from_file(tmp_path):
    def reader(data, ending=".WAV", **options):
        (tmp_path / f"some é{ending}").write_bytes(data)
        return read(tmp_path / f"some é{ending}", **options)

    return reader


@pytest.fixture
def from_pipe():
    def reader(data):
        with pipe(data) as file:
            return read(file)

    return reader


@pytest.fixture(params=["file", "pipe"])
def either(request, from_file, from_pipe):
    return from_file if request.param == "file" else from_pipe
