"""Independent vector analysis: talkers in a room, separated live."""
