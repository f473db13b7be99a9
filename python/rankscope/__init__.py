"""Names regions in a traced program, and reads its trace."""

from ._regions import Region, region
from ._trace import Error, Picture, Trace, open

__all__ = ["Error", "Picture", "Region", "Trace", "open", "region"]
