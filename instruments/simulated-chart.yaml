# A bench with no hardware: the printed chart, and a slightly tilted lens. See docs/how-to/edges.md.
version: 1
simulated:
  seed: 2
  sensor: {width_px: 1536, height_px: 1024, pitch_um: 4.14}
  lens:
    focal_length_mm: 12
    open_f_number: 2.8
    spherical_um: -70
    coma_um: 10
    field_curvature_um: -30
    astigmatism_um: 24
    tilt_um: [9, -4]
    lateral_colour_um: [2, -1]
    distortion_percent: -1.5
    gaussian_blur_um: 1
  pose: {yaw_deg: 0.03, pitch_deg: -0.02, roll_deg: 0.4, distance_mm: 850}
  scene: {squares_px: 140}
  drive: {step_um: 3, backlash_steps: 4, start_steps: -20}
  detail: draft
