"""Where the audio lies in each kind of file, and whether all of it is there."""
