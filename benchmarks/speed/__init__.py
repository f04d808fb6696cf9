"""Speed, start-up time and memory of flexq, beside libopus."""
