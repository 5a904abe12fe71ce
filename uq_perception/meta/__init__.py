"""Meta models: from a box's features to its confidence and IoU."""
