"""Integration with the IPython shell that executes a chapter."""

from hepnb.notebook.cell_order import install_cell_guard

__all__ = ["install_cell_guard"]
