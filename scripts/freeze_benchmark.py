"""Writes the test homes' layouts and the fixed episode sets into activeloc/assets.

Results on different sets cannot be compared. Raise VERSION whenever this is run again.
"""

import lzma

from activeloc.benchmark.episodes import EpisodeSet
from activeloc.core.paths import ASSETS
from activeloc.scenes.homes.generator import generate_layout
from activeloc.scenes.loading import HOME_SETS, frozen_layout_path

VERSION = 1

for number in HOME_SETS["test"]:
    frozen_layout_path(number).parent.mkdir(exist_ok=True)
    frozen_layout_path(number).write_bytes(
        lzma.compress(generate_layout(number).to_json().encode())
    )
for starts in ("hard", "random"):
    episodes = EpisodeSet.make("test", 100, starts).model_copy(
        update={"name": f"test-{starts}-v{VERSION}"}
    )
    episodes.save(ASSETS / "episodes" / f"{starts}.json")
    print(episodes.name, episodes.fingerprint)
