# The lens of simulated-good after a fall: an element has shifted.
version: 1
panel: bauer2018
simulated:
  seed: 2
  lens_name: 50mm f/1.8
  sensor: {width_px: 3000, height_px: 2000, pitch_um: 7.8}
  lens:
    focal_length_mm: 50
    open_f_number: 1.8
    spherical_um: -170
    spherical5_um: 230
    sagittal_flare_um: 60
    coma_um: 30
    field_curvature_um: -35
    astigmatism_um: 24
    longitudinal_colour_um: [10, 20]
    lateral_colour_um: [3, -1.5]
    distortion_percent: -0.8
    pupil_vignetting: 0.3
    falloff_stops: 0.5
    gaussian_blur_um: 2.5
    tilt_um: [22, -14]
    decentring: [0.2, -0.12]
    axial_coma_um: [12, -7]
  pose: {yaw_deg: 0.03, pitch_deg: -0.02, roll_deg: 0.7, spacing_px: 84.3}
  drive: {step_um: 3, start_steps: -20}
  faults: {lamp_flicker: 0.01, hot_pixel_share: 0.00005, jitter_px: 0.2}
  detail: draft
