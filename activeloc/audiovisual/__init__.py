"""Localization by echoes and colour, after Yang, Firman, Brachmann and Godard (ECCV 2022)."""

from activeloc.core.extras import import_torch

import_torch()
