"""A window that shows the dashboard."""

import os

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame


class Window:
    def __init__(self, frames_per_second: float) -> None:
        pygame.display.init()
        pygame.key.set_repeat(300, 150)
        self._clock, self._rate = pygame.time.Clock(), frames_per_second

    def show(self, picture: Array, status: str = "") -> None:
        pygame.display.set_caption(f"ActiveLoc  {status}".strip())
        screen = pygame.display.get_surface() or pygame.display.set_mode(picture.shape[1::-1])
        pygame.surfarray.blit_array(screen, picture.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(self._rate)

    def next_key(self) -> str | None:
        """Waits for a key, and gives its name. None means that the window was closed."""
        if pygame.display.get_driver() == "offscreen":
            raise ConfigError("There is no screen to open a window on.")
        while (event := pygame.event.wait(200)).type != pygame.KEYDOWN:
            if event.type == pygame.QUIT:
                return None
            pygame.display.flip()
        return pygame.key.name(event.key)

    def close(self) -> None:
        pygame.display.quit()
