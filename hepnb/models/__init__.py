"""Trained models, and their storage as plain data: opening one runs no code."""
