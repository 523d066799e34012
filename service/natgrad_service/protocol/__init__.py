"""What the service and its clients say to each other: frames, messages, limits and error codes. No I/O."""
