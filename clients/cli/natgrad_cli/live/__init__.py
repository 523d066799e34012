"""`natgrad stream`: a live source, through a served learner, to a sink."""
