"""An estimate of the speed-up on many cores, from a recording on one. See docs/cores.md."""
