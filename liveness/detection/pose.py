"""Where a face is: `ext/_pose.pyx` has the geometry."""

from liveness.kernels._pose import BOX_CENTRE, BOX_SIDE, TEMPLATE, Pose

__all__ = ["BOX_CENTRE", "BOX_SIDE", "TEMPLATE", "Pose"]
