"""Makes activeloc/assets/kemar.npz from the MIT KEMAR file in Debian's libmysofa1.

Usage: python scripts/make_hrtf_table.py /usr/share/libmysofa/MIT_KEMAR_normal_pinna.sofa
"""

import sys
from pathlib import Path

import numpy as np

from activeloc.audio.hrtf import KEMAR_TABLE, read_sofa

hrtf = read_sofa(Path(sys.argv[1]))
np.savez_compressed(
    KEMAR_TABLE,
    directions=hrtf.directions.astype(np.float32),
    responses=hrtf.responses.astype(np.float16),
    sample_rate=hrtf.sample_rate,
    lead=hrtf.lead,
)
