# The eye of Burge and Geisler, as a thin lens in air. docs/methods/defocus.md gives the source of each constant.
version: 1
lens_name: Human eye, 2 mm pupil
lens:
  focal_length_mm: 16.667  # 60 dioptres
  open_f_number: 8.3335
  longitudinal_colour_um: [154.5, -45.4, 17.0, -5.6]
sensor: {width_px: 64, height_px: 64, pitch_um: 5.1034, aperture_fraction: 0.5}  # 57 samples per degree
classes:
  L:
    sensitivity: {430: 0.030, 450: 0.050, 470: 0.103, 490: 0.200, 510: 0.472, 530: 0.799, 550: 0.948,
                  570: 0.997, 590: 0.932, 610: 0.717, 630: 0.410, 650: 0.167, 670: 0.049}
  S:
    sensitivity: {410: 0.227, 420: 0.524, 430: 0.796, 440: 0.964, 450: 0.919, 460: 0.787, 470: 0.613,
                  480: 0.366, 490: 0.201, 500: 0.116, 510: 0.062}
    period_px: 4  # 14.25 samples per degree
noise: null
threshold: {10: 0.0027, 60: 0.04}
patch_px: 56  # 0.98 degrees
levels: {reach_dioptres: 2, steps_each_side: 8}
filters: 20
response: {r_max: 30}
