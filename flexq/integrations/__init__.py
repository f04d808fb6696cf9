"""Streams in other libraries. Each module needs its library, which flexq does not install."""
