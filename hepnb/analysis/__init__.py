"""From a trained model to a saved one: its cut, its decorrelation and its review."""
