"""File objects that are wrong, or fail, when asked whether they can seek."""

import io
import tarfile

import numpy as np
import pytest
from odd_files import CHIRP, pipe, read, written

import flexq


class WindowsPipe(io.RawIOBase):
    """It says that it can seek, and stays where it is."""

    def __init__(self, file, has_descriptor):
        self.readinto = file.readinto
        if has_descriptor:
            self.fileno = file.fileno

    def readable(self):
        return True

    seekable = readable

    def seek(self, *_):
        return 0


@pytest.fixture(scope="module")
def stream():
    return flexq.encode(CHIRP, 16000, mode="ce")


@pytest.mark.parametrize("options", [{}, {"start": 0}])
def test_a_member_of_a_streamed_tar_decodes(stream, options):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        member = tarfile.TarInfo("a.fxq")
        member.size = len(stream)
        tar.addfile(member, io.BytesIO(stream))
    with pipe(archive.getvalue()) as file, tarfile.open(fileobj=file, mode="r|") as tar:
        samples, _ = flexq.read(tar.extractfile(tar.next()), **options)
    assert np.array_equal(samples, flexq.decode(stream)[0])


@pytest.mark.parametrize("has_descriptor", [True, False])
def test_a_pipe_that_claims_to_seek_is_read_as_a_pipe(stream, has_descriptor):
    for function, data in ((flexq.read, stream), (read, written("FLAC"))):
        with pipe(data) as file:
            assert len(function(WindowsPipe(file, has_descriptor))[0]) == len(CHIRP)
