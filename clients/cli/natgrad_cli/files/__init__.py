"""`natgrad separate`, `clean` and `predict`: a recording in, and a recording out."""
