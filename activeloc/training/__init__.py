"""Training policies with RLlib. It needs the extra `rllib`."""
