"""Finding the step that meets a target: a constant quality, a bitrate or an SNR."""
