"""Where learners outlive the process: one store, on SQLite or PostgreSQL."""
