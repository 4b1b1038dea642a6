# A bench with no hardware: a small sensor behind a fast, slightly tilted lens. See docs/how-to/simulate.md.
version: 1
panel: bauer2018
simulated:
  seed: 1
  sensor: {width_px: 1920, height_px: 1280, pitch_um: 4.14}
  lens:
    focal_length_mm: 12
    open_f_number: 2
    spherical_um: -120
    spherical5_um: 165
    sagittal_flare_um: 60
    coma_um: 18
    field_curvature_um: -40
    field_curvature4_um: 15
    astigmatism_um: 36
    tilt_um: [9, -4]
    decentring: [0.04, 0.02]
    longitudinal_colour_um: [10, 20]
    lateral_colour_um: [3, -1.5]
    distortion_percent: -1.5
    distortion_centre: [0.004, -0.003]
    pupil_vignetting: 0.4
    falloff_stops: 0.6
    gaussian_blur_um: 1
  pose: {yaw_deg: 0.03, pitch_deg: -0.02, roll_deg: 0.4, aim_mm: [3, -5], spacing_px: 68.3}
  drive: {step_um: 2, backlash_steps: 4, start_steps: -35}
  faults:
    lamp_drift: 0.03
    lamp_flicker: 0.01
    shutter_error: 0.03
    hot_pixel_share: 0.00005
    jitter_px: 0.2
    drift_px: 0.5
    nonlinearity: 0.03
