"""Rate and quality of flexq and its peers on a corpus."""
