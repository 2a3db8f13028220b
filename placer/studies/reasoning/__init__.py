"""The parts of `placer explain`."""
