"""Streams as other programs see them: a WAV file, a mounted folder, and pages in a browser."""
