"""Audio in, payloads out, and back: transform, models, coefficient coders, rate control."""
