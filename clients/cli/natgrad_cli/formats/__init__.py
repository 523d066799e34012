"""Reading and writing recordings. `reading.open_recording` and `writing.open_output` are the ways in."""
