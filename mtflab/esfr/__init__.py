"""MTF from slanted edges on raw samples, after the e-SFR of ISO 12233:2023. See docs/methods/edges.md."""
