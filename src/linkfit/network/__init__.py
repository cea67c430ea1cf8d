"""The Network type that all physics is written in, and the back ends that run it."""

from linkfit.network.network import Network, Weight

__all__ = ["Network", "Weight"]
