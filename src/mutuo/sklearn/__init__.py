"""Feature selection for scikit-learn."""

from mutuo.runtime.errors import import_extra

import_extra("sklearn", "sklearn")

from mutuo.sklearn.scores import mutual_info_scores  # noqa: E402
from mutuo.sklearn.selector import SelectByInformation  # noqa: E402

__all__ = ["SelectByInformation", "mutual_info_scores"]
