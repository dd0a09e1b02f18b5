"""The parts of contrib/bench/compare."""
