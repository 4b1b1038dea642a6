version: 1
description: A reticle in a collimator or far away, at 35 pointings, wide open and at f/8.
target: reticle
pointings: [7, 5]
apertures: [open, 8]
iso: 100
exposures: auto
frames: 1
focus: auto
