"""Reads through libsndfile: the ADPCM codings, and old formats such as IRCAM."""

import re
from collections.abc import Iterator, Mapping

from flexq.bitstream.metadata import Metadata
from flexq.errors import AudioError
from flexq.files.audio.recording import SOME_TAKEN, Block, Reading, Recording, Shape
from flexq.files.audio.region import Region

_BLOCK_SAMPLES = 1 << 17
_LOSSY = re.compile("ADPCM|G72|GSM")
_WIDE_CODINGS = {"24": "int24", "32": "int32", "FLOAT": "float32", "DOUBLE": "float64"}


def read(region: Region, reading: Reading, patches: Mapping[int, bytes]) -> Recording:
    """The recording in `region`, once `patches` have put its header right."""
    import soundfile

    file = reading.resources.enter_context(region.as_file(patches))
    try:
        sound = reading.resources.enter_context(soundfile.SoundFile(file, "r"))
    except soundfile.LibsndfileError as error:
        raise AudioError(f"it cannot be read as audio ({error.error_string.strip('.')})") from error
    wide = re.fullmatch("(?:PCM_|DWVW_)?(24|32|FLOAT|DOUBLE)", sound.subtype)
    shape = Shape(sound.samplerate, sound.channels, _WIDE_CODINGS[wide[1]] if wide else "int16")
    dtype = shape.coding.replace("24", "32")

    def blocks() -> Iterator[Block]:
        done = 0
        while size := min(_BLOCK_SAMPLES // shape.channels + 1, sound.frames - done):
            try:
                samples = sound.read(size, dtype, always_2d=True)
            except soundfile.LibsndfileError:
                break
            if not len(samples):
                break
            done += len(samples)
            yield shape, samples >> 8 if shape.coding == "int24" else samples
        if done < sound.frames:
            cause = f"cut short or damaged: it has {done} of its {sound.frames} samples"
            reading.doubt(cause, SOME_TAKEN)

    metadata, is_lossy = Metadata(sound.copy_metadata()), bool(_LOSSY.search(sound.subtype))
    return Recording(shape, blocks(), sound.frames, metadata, is_lossy=is_lossy)
