# Nikon with a mirror. The keys: docs/reference/camera-profile.md.
version: 1
name: nikon-dslr
matches: ["nikon*"]

aperture: [f-number]
shutter: [shutterspeed2, shutterspeed] # the first gives exact fractions
iso: [iso]
lists_own_apertures: true
live_view: [viewfinder]
control: {widgets: [controlmode], operator: ["0"]} # each release locks the buttons and dials
hot_pixel_filter_from_s: 0.25 # the earliest that is reported, of the bodies of 2010
buffer_files: ["/capt*", "/store_*/capt*"]

rules:
  mode_dial:
    widgets: [expprogram]
    want: [M]
    write: false
    remind: true
    fix: Turn the mode dial to M.
  raw:
    widgets: [imagequality]
    want: [NEF (Raw)]
    accept: ["NEF+*"]
    remind: true
    fix: Set the image quality to NEF (RAW).
    mislabelled: # on these bodies "NEF (Raw)" selects a JPEG
      when_offered: [Unknown value 0003, Unknown value 0008]
      widget: "5004"
      want: "7"
      accept: ["8", "9", "1[0-3]"] # with a JPEG
  raw_size:
    widgets: [rawimagesize]
    want: [Large]
    largest: true
    fix: Set the NEF (RAW) image size to Large; smaller ones are resampled.
  crop:
    widgets: [d030]
    want: ["0"]
    write: false # the RAW sizes on offer change with it
    required: false
    fix: Set the image area to the whole sensor, unless the lens is made for DX.
  raw_compression:
    widgets: [rawcompression]
    want: [Lossless]
    refuse: ["High Efficiency*"] # which mtflab cannot decode
    required: false
    fix: Set NEF (RAW) recording to lossless compression.
  auto_iso:
    widgets: [autoiso, isoauto]
    want: ["Off"]
    fix: Switch auto ISO sensitivity control off.
  autofocus: # a setting of libgphoto2's own: release without focusing first
    widgets: [autofocus]
    want: ["Off"]
    required: false
    fix: Set AF activation to AF-ON only.
  live_view_focus: # full-time AF would refocus between the frames, since the focus drive needs live view
    widgets: [liveviewaffocus]
    want: [Single-servo AF]
    accept: [Manual Focus, Manual Focus (fixed), Manual Focus (selection)]
    required: false
    fix: In live view, set the autofocus mode to AF-S.
  drive_mode:
    widgets: [capturemode]
    want: [Single Shot]
    accept: [Quiet Release]
    fix: Turn the release mode dial to S; mtflab uses the exposure delay in place of Mirror Up.
  bracketing:
    widgets: [bracketing]
    want: ["Off"]
    fix: Switch bracketing off.
  long_exposure_noise_reduction:
    widgets: [longexpnr]
    want: ["Off"]
    required: false
    fix: Switch long exposure NR off.
  storage:
    widgets: [capturetarget]
    want: [Internal RAM]
    accept: [Memory card]
    required: false
    fix: Put in a card with free space.
  stabilisation:
    widgets: [d138]
    want: ["0"]
    write: false
    required: false
    remind: true
    fix: Switch vibration reduction off, on the lens and in the menu.

focus_drive:
  widget: manualfocusdrive
  kind: count
  units_per_step: 10 # lenses refuse single units as too small
  live_view: true
  needs:
    widgets: [focusmode]
    want: [AF-S]
    accept: [AF-A, AF-C]
    write: false
    fix: Put the switches on lens and body at AF to let mtflab focus.

mirror_lock_up:
  setting: # exposure delay mode, by its raw property: the labelled setting is unreliable
    widgets: [d06a]
    # By what is offered: 2 s in tenths; 2 s of 0, 0.2, 0.5, 1, 2 and 3 s; and else 1 or 2 s.
    want: ["20", "4", "1"]
    fix: Switch exposure delay mode on in the menu.
  delay_s: 3
  description: Exposure delay mode lifts the mirror early.

release_fix: >-
  Turn the release mode dial to S, set AF activation to AF-ON only, and check that the camera has a card
  or is allowed to release without one.
