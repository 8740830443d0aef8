"""Estimators, searches and selectors. They know no experiment."""
