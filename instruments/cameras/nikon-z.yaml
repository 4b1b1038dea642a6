# Nikon's mirrorless bodies. The keys: docs/reference/camera-profile.md.
version: 1
name: nikon-z
extends: nikon-dslr
matches: ["nikon* z*"]

newer_library:
  models: ["* z 9", "* z f", "* z6_3", "* z50_2"]
  gphoto2: "2.6.4"
  otherwise: most settings are missing, and you will be asked to make them.

rules:
  raw_compression:
    widgets: [rawcompression]
    want: [Lossless]
    refuse: ["High Efficiency*"]
    required: false
    remind: true
    fix: Set RAW recording to lossless compression. mtflab cannot decode High Efficiency files.
  live_view_focus: null # here it is the focus mode itself, which the focus drive sets
  stabilisation: # the DSLRs' property tells only of the lens, not of the moving sensor
    widgets: [imagestabilization]
    want: ["Off"]
    remind: true
    fix: Switch vibration reduction off, in the menu and on the lens.

focus_drive:
  widget: manualfocusdrive
  kind: count
  units_per_step: 10
  live_view: true
  needs:
    widgets: [liveviewaffocus, focusmode] # the second may be read-only
    want: [Single-servo AF, AF-S]
    fix: Set the focus mode to AF-S, and any switch on the lens to A, to let mtflab focus.

mirror_lock_up:
  description: There is no mirror. Choose the electronic front curtain in the menu against shutter shock.
