# Any camera that no other profile fits, such as Olympus. The keys: docs/reference/camera-profile.md.
version: 1
name: generic
matches: ["*"]

aperture: [f-number, aperture]
shutter: [shutterspeed2, shutterspeed]
iso: [iso]
buffer_files: ["/capt*", "/store_*/capt*"]

rules:
  mode_dial:
    widgets: [expprogram, autoexposuremode]
    want: [M, Manual]
    write: false
    remind: true
    fix: Turn the mode dial to M.
  raw:
    widgets: [imageformat, imagequality]
    want: [RAW, NEF (Raw)]
    accept: ["RAW*", "*+RAW", "NEF*"]
    remind: true
    fix: Set the image quality to RAW.
  focus_mode:
    widgets: [focusmode]
    want: [Manual]
    remind: true
    fix: Set the camera to manual focus, or it will refocus at every release.
  autofocus:
    widgets: [autofocus]
    want: ["Off"]
    required: false
    fix: Take autofocus off the shutter button.
  drive_mode:
    widgets: [capturemode, drivemode]
    want: [Single Shot, Single]
    required: false
    fix: Set the drive mode to single shots.
  storage:
    widgets: [capturetarget]
    want: [Internal RAM, sdram]
    accept: ["*card*"]
    required: false
    fix: Put in a card with free space.
  stabilisation:
    widgets: [imagestabilization]
    want: ["Off"]
    remind: true
    fix: Switch image stabilisation off, in the body and on the lens.

focus_drive:
  widget: manualfocusdrive
  kind: choices

release_fix: Check that the camera is set to manual focus and single shots, and has a card with free space.
