name: Shop limits for the 50mm
lens_model: 50mm f/1.8
mtf:
  - {zone: centre, frequency: 30, at_least: 0.52}
  - {zone: corners, frequency: 30, at_least: 0.35, direction: mean}
asymmetry:
  - {between: [left-right, top-bottom], frequency: 30, at_most: 0.10}
