"""From a run's parameters to checked training and test samples."""
