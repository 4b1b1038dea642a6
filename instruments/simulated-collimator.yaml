# A bench with no hardware: a long lens on a motorised head, before a collimator. See docs/how-to/infinity.md.
version: 1
panel:
  hole_diameter_um: 10
  spacing_mm: 1
  columns: 3
  rows: 3
  collimator_mm: 400
  collimator_aperture_mm: 50
simulated:
  seed: 4
  sensor: {width_px: 1920, height_px: 1280, pitch_um: 4.14}
  lens:
    focal_length_mm: 100
    open_f_number: 4
    spherical_um: -70
    coma_um: 10
    field_curvature_um: -45
    astigmatism_um: 40
    tilt_um: [12, -6]
    longitudinal_colour_um: [15, 25]
    lateral_colour_um: [2, -1]
    distortion_percent: 1
    pupil_vignetting: 0.3
    gaussian_blur_um: 1
  pose: {roll_deg: 0.7}
  scene: {blocked_share: 0, position_scatter_um: 1}
  drive: {step_um: 4, backlash_steps: 4, start_steps: -25}
  head: {backlash_deg: 0.01}
  faults: {lamp_flicker: 0.01, hot_pixel_share: 0.00005, jitter_px: 0.2}
