"""Files, folders and pipes on either side of the codec."""
