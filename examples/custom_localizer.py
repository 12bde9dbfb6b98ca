"""Checks a localizer of your own, and runs it in the env."""

import gymnasium as gym
import numpy as np

import activeloc


class NearestImage:
    """Answers with the pose of the mapping frame that looks most alike."""

    sensors = ("rgb",)

    def fit(self, frames, poses, model=None):
        self.thumbnails = np.array([self.thumbnail(frame) for frame in frames])
        self.poses = poses

    def localize(self, frame, rng):
        gaps = np.abs(self.thumbnails - self.thumbnail(frame)).mean(axis=1)
        return activeloc.Estimate(self.poses[gaps.argmin()], confidence=1 - gaps.min() / 255)

    @staticmethod
    def thumbnail(frame):
        return frame.rgb[::8, ::8].ravel().astype(np.float32)


if __name__ == "__main__":
    activeloc.check_localizer(NearestImage)
    env = gym.make("ActiveLoc-v0", scene="home:3", localizer=NearestImage, observations=("rgb",))
    errors = [env.reset(seed=seed)[1]["position_error"] for seed in range(20)]
    print(f"Median error: {np.median(errors):.2f} m")
