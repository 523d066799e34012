"""What `/metrics` reports. No label holds a learner's id, so the number of series is fixed."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3)

rows = Counter("natgrad_rows", "Rows processed.", ["kind"])
chunk_seconds = Histogram("natgrad_chunk_seconds", "Time in a learner, by chunk.", ["kind"], buckets=_SECONDS)
refusals = Counter("natgrad_refusals", "Requests and messages refused.", ["code"])
connections = Gauge("natgrad_connections", "Open sockets and requests in progress.")
learners = Gauge("natgrad_learners_in_memory", "Learners in memory.")
streams = Gauge("natgrad_streams", "Learners with a writer attached.")
memory_bytes = Gauge("natgrad_memory_bytes", "Memory that counts against the limit.")
memory_limit_bytes = Gauge("natgrad_memory_limit_bytes", "That limit.")
unsaved_seconds = Gauge("natgrad_unsaved_seconds", "The age of the oldest input that is not durable.")
stored_bytes = Counter("natgrad_stored_bytes", "Bytes of checkpoints and log handed to the database.")
commit_seconds = Histogram("natgrad_commit_seconds", "Time to write a group of learners.", buckets=_SECONDS)
storage_failures = Counter("natgrad_storage_failures", "Writes to the database that failed.")
