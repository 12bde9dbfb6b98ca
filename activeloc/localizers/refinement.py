"""`+icp`: ranks any localizer's hypotheses, and refines them, against the scene model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import PluginError
from activeloc.core.plugins import plugin_digest
from activeloc.core.storage import read_bundle, read_document, write_bundle
from activeloc.geometry.alignment import Alignment, Residuals
from activeloc.geometry.frame import Frame, checked_poses
from activeloc.geometry.track import Track, is_same_pose
from activeloc.localizers.protocol import Estimate, Hypothesis, Localizer
from activeloc.localizers.registry import localize_safely, sensors_of, view_for
from activeloc.mapping.model import ICP_WIDTH, SceneModel
from activeloc.mapping.residuals import measure_residuals, stored_residuals

_FORMAT = ("activeloc-refinement", 3)
_DOCUMENT = "refinement.json"
_INHERITED = "reset", "scene_coordinates", "flaws", "log_likelihood", "room", "save", "load"
_RANKED = 3
_RIVAL_SHARE = 0.5
_LAGGING_MISFIT, _LAGGING_M = 1.2, 0.012  # Times a Kinect's usual misfit, and ICP's usual drift.


class ModelWrapper:
    """A localizer over another one and the scene model. It can do what the inner one can."""

    def __init__(self, inner: Localizer) -> None:
        self.inner: Any = inner
        self.sensors = tuple(dict.fromkeys(("rgb", "depth", *sensors_of(inner))))
        self._model: SceneModel | None = None
        self._residuals = Residuals()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _INHERITED or "inner" not in vars(self):
            raise AttributeError(name)
        inherited = getattr(self.inner, name)
        return {"save": self._save, "load": self._load}.get(name, inherited)

    @property
    def cache_key(self) -> str | None:
        return plugin_digest(self.inner)

    @property
    def model(self) -> SceneModel:
        if self._model is None:
            raise PluginError("The localizer has no map yet. Call fit or load first.")
        return self._model

    def fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None = None) -> None:
        poses = checked_poses(frames, poses)
        model = model or SceneModel.fuse(frames, poses)
        self.inner.fit(frames, poses, model)
        self.adopt(self.inner, model, measure_residuals(model, frames, poses))

    def adopt(self, inner: Localizer, model: SceneModel, residuals: Residuals) -> None:
        """In place of `fit`, takes parts that are ready."""
        self.inner, self._model, self._residuals = inner, model, residuals

    def refine(self, frame: Frame, track: Track, width: int = ICP_WIDTH) -> tuple[Track, Alignment]:
        alignment = self.model.align(frame, track.pose, self._residuals, width, track.depth_scale)
        return track.corrected(alignment), alignment

    def polished(self, frame: Frame, pose: Array) -> Array:
        """After a last ICP pass. Without colour's help, that needs the finer shapes too."""
        width = 2 * ICP_WIDTH if self.is_shape_only else ICP_WIDTH
        return self.refine(frame, Track(pose), width)[0].pose

    @property
    def is_shape_only(self) -> bool:
        return not self._residuals.color_weight

    def proposals(self, frame: Frame, rng: np.random.Generator, most: int) -> list[Array]:
        """The inner localizer's estimate, and its near rivals."""
        estimate = localize_safely(self.inner, view_for(self.inner, frame), rng, most)
        if estimate is None:
            return []
        least = _RIVAL_SHARE * max(weight for _, weight in estimate.hypotheses)
        rivals = [
            pose
            for pose, weight in estimate.hypotheses
            if weight >= least and (pose != estimate.pose).any()
        ]
        return [estimate.pose, *rivals][:most]

    def _save(self, folder: str | Path) -> None:
        model = self.model

        def write(parts: Path) -> None:
            (parts / "inner").mkdir()
            self.inner.save(parts / "inner")
            model.save(parts / "model")

        facts = {"residuals": self._residuals._asdict()}
        write_bundle(Path(folder, _DOCUMENT), _FORMAT, facts, write)

    def _load(self, folder: str | Path) -> None:
        path = Path(folder, _DOCUMENT)
        document = read_document(path, _FORMAT)
        parts = path.parent if document["version"] == 1 else read_bundle(path, document)
        model = SceneModel.load(parts / "model")
        self.inner.load(parts / "inner")
        self.adopt(self.inner, model, stored_residuals(document))


def ranked_estimate(scored: Sequence[tuple[float, Array]]) -> Estimate | None:
    """From (log odds, pose) pairs, best first."""
    if not scored:
        return None
    best = scored[0][0]
    hypotheses = [Hypothesis(pose, float(np.exp(score - best))) for score, pose in scored]
    confidence = 1 / (sum(weight for _, weight in hypotheses) + np.exp(min(2 - best, 50)))
    return Estimate(scored[0][1], float(confidence), hypotheses)


class IcpRefined(ModelWrapper):
    def localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        proposals = self.proposals(frame, rng, _RANKED)
        aligned = [self.refine(frame, Track(pose)) for pose in proposals]
        scored = sorted(
            ((found.log_odds, track.pose) for track, found in aligned), key=lambda each: -each[0]
        )
        if scored:
            best = self.polished(frame, scored[0][1])
            # Mapping frames whose depth lags their colour fit their own model badly. ICP then
            # tells the right place, but follows the depth to where the camera was.
            usual = self._residuals
            is_lagging = usual.depth > _LAGGING_MISFIT and usual.drift_m > _LAGGING_M
            is_lagging = is_lagging and is_same_pose(proposals[0], best, 1.5)
            scored[0] = scored[0][0], proposals[0] if is_lagging else best
        return ranked_estimate(scored)
