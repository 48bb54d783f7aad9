"""Log-linear models of contingency tables."""

from bisector.table._path import TablePath, table_path
from bisector.table._selected import TableModel

__all__ = ["TableModel", "TablePath", "table_path"]
