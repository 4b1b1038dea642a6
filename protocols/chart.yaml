version: 1
description: The printed chart, wide open and at f/5.6, and swept through focus for tilt and field curvature.
target: chart
apertures: [open, 5.6]
iso: 100
exposures: auto
frames: 2
sweep:
  offsets: auto
  apertures: [open]
  frames: 1
