description: PSFs and MTF wide open and stopped down, for a dataset.
apertures: [open, 4]
exposures: auto
frames: 2
