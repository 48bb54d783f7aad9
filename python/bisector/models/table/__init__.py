"""Log-linear models of contingency tables."""

from bisector.models.table.model import TableModel
from bisector.models.table.path import TablePath, table_path

__all__ = ["TableModel", "TablePath", "table_path"]
