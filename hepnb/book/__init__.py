"""Build the book: execute the notebooks with papermill, then render them with Jupyter Book."""
