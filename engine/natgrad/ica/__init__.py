"""Online independent component analysis."""
