"""Track numbers that never repeat within a run, though every new tracker counts from 1."""

from msgspec.structs import replace

from liveness.service.worker.messages import FrameResult, PictureResult
from liveness.service.worker.pictures import Crop


class TrackNumbers:
    """Shifts one camera's numbers, so that no face takes over the evidence on an earlier one."""

    def __init__(self) -> None:
        self._shift = self._highest = 0

    def restart(self) -> None:
        """Note that the next frame may come from a new tracker."""
        self._shift = self._highest

    def of_frame(self, result: FrameResult) -> FrameResult:
        faces, beyond = (
            tuple(replace(face, track=face.track + self._shift) for face in each)
            for each in (result.sighting.faces, result.sighting.beyond)
        )
        self._highest = max([self._highest, *(face.track for face in faces + beyond)])
        sighting = replace(result.sighting, faces=faces, beyond=beyond)
        return replace(result, sighting=sighting, face=self._of_crop(result.face))

    def of_pictures(self, result: PictureResult) -> PictureResult:
        face = self._of_crop(result.pictures.face)
        return replace(result, pictures=replace(result.pictures, face=face))

    def _of_crop(self, crop: Crop | None) -> Crop | None:
        return crop and replace(crop, track=crop.track + self._shift)
