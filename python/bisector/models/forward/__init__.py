"""Forward paths: least angle regression, the lasso, forward stagewise, group LARS, MRSR and MRRGV."""

from bisector.models.forward.model import LarsModel
from bisector.models.forward.path import LarsPath, lars_path

__all__ = ["LarsModel", "LarsPath", "lars_path"]
