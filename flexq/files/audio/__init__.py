"""Reading and writing other audio formats, and their metadata."""
