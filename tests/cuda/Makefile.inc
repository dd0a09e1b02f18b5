# Device memory.
