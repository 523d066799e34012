"""What the supervised kinds share: their rows, their metric, and their measure of noise."""
