"""The learners in the forms that other libraries expect. Each adapter needs its library installed."""
