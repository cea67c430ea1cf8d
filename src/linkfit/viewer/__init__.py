"""The live 3D view. `session` and `playback` have its logic, which needs no browser or viser."""
