# Fujifilm X and GFX, with the connection mode set to USB tether shooting. The keys: docs/reference/camera-profile.md.
version: 1
name: fuji-x
matches: ["fuji*"]

aperture: [f-number] # may list apertures wider than the lens's
shutter: [shutterspeed]
iso: [iso]
buffer_files: ["/capt*", "/store_*/DSCF*"]

# Each poll for events gives priority back to the camera, whose dials then overrule the computer.
control: {widgets: [prioritymode, d207], computer: [USB, "2"], operator: [Camera, "1"]}

colour_filters:
  "*gfx*": RGGB
  "*x-a[0-9]*": RGGB
  "*x-t[12]00": RGGB
  "*xf10": RGGB
  "*x100": RGGB
  "* x*": GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG # X-Trans

rules:
  mode_dial:
    widgets: [expprogram]
    want: [M]
    write: false
    remind: true
    fix: Turn the mode dial to M or, without one, take the shutter dial and the aperture ring off A.
  raw:
    widgets: [imageformat]
    want: [RAW]
    accept: ["RAW + *"]
    remind: true
    fix: Set the image quality to RAW.
  focus_mode: # in any other mode the release starts autofocus
    widgets: [focusmode]
    want: [Manual]
    remind: true
    fix: Put the focus mode selector at M.
  stabilisation:
    widgets: [d351]
    want: ["3"] # taken to mean off: it is what a lens without a stabiliser shows
    write: false
    required: false
    remind: true
    fix: Set IS mode to off, in the menu and on the lens.

focus_drive:
  widget: d171 # the motor's pulses, which rise from infinity towards the closest distance
  kind: position
  units_per_step: -1

mirror_lock_up:
  description: There is no mirror. Choose the electronic front curtain in the menu against shutter shock.

release_fix: Set the connection mode to USB tether shooting, the focus mode to M and the drive dial to S.
