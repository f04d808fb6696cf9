"""Measurements of flexq beside other codecs. README.md in this folder has the commands."""
