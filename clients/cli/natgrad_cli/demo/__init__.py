"""`natgrad demo`: generated scenes, through a real server that lasts as long as the demo."""
