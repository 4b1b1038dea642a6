# A made-up 50 mm f/2.8 on a 24 MP sensor, to copy and change. The lens keys are in docs/reference/simulated-bench.md.
version: 1
lens_name: Simulated 50mm f/2.8
lens:
  focal_length_mm: 50
  open_f_number: 2.8
  spherical_um: -130
  spherical5_um: 110
  oblique_spherical_um: 40
  coma_um: 22
  field_curvature_um: -60
  field_curvature4_um: 25
  astigmatism_um: 70
  astigmatism4_um: -20
  longitudinal_colour_um: [12, 24]  # red focuses 15 µm behind green, and blue 8 µm
  lateral_colour_um: [3.5, -2]
  pupil_vignetting: 0.35
  falloff_stops: 0.6
  gaussian_blur_um: 0.8
sensor: {width_px: 6000, height_px: 4000, pitch_um: 4.14, pattern: RGGB}
