"""A window that shows the dashboard."""

import os

from activeloc.core.arrays import Array

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame


class Window:
    def __init__(self, frames_per_second: float) -> None:
        pygame.display.init()
        pygame.display.set_caption("ActiveLoc")
        self._clock, self._rate = pygame.time.Clock(), frames_per_second

    def show(self, picture: Array) -> None:
        screen = pygame.display.get_surface() or pygame.display.set_mode(picture.shape[1::-1])
        pygame.surfarray.blit_array(screen, picture.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(self._rate)

    def close(self) -> None:
        pygame.display.quit()
