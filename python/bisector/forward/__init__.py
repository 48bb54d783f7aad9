"""Forward paths: least angle regression, the lasso, forward stagewise, group LARS, MRSR and MRRGV."""

from bisector.forward._model import LarsModel
from bisector.forward._path import LarsPath, lars_path

__all__ = ["LarsModel", "LarsPath", "lars_path"]
