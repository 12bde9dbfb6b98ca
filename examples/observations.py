"""Prints the observations, saves a turn's echoes as a WAV file, and records a video of it.

The video needs the extra `video`.
"""

import gymnasium as gym
import numpy as np
from scipy.io import wavfile

import activeloc

if __name__ == "__main__":
    env = gym.make("ActiveLoc-v0", scene="home:3", stop="agent", render_mode="rgb_array")
    env = gym.wrappers.RecordVideo(env, "videos")
    observation, _ = env.reset(seed=1)
    for name, value in observation.items():
        print(f"{name:<20}{value.dtype} {value.shape}")
    sound = np.hstack([env.step(activeloc.Action.LEFT)[0]["echo"] for _ in range(12)])
    wavfile.write("turn.wav", env.unwrapped.config.echo.sample_rate, (sound / abs(sound).max()).T)
    env.close()
