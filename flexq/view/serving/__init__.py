"""`flexq serve`: a tree over HTTP, and the page that finds and plays its recordings."""
