# Canon EOS with a mirror, such as the 5DS R. The keys: docs/reference/camera-profile.md.
version: 1
name: canon-eos
matches: ["canon*eos*"]

aperture: [aperture]
shutter: [shutterspeed]
iso: [iso]
lists_own_apertures: true
live_view: [viewfinder, eosviewfinder]
live_view_state: {widget: output, when_on: ["*PC*"]} # on many bodies the switch always reads 0
buffer_files: ["/capt*"]

rules:
  mode_dial:
    widgets: [autoexposuremode]
    want: [Manual]
    write: false # it looks writable, but the dial wins
    remind: true
    fix: Turn the mode dial to M.
  stills:
    widgets: [eosmovieswitch]
    want: ["0"]
    write: false
    required: false
    fix: Set the camera to take stills, not movies.
  raw:
    widgets: [imageformat]
    want: [RAW] # mRAW and sRAW are demosaiced, and cRAW is lossy
    accept: ["RAW + *"]
    remind: true
    fix: Set the image quality to full-size RAW.
  crop:
    widgets: [aspectratio]
    want: ["3:2"]
    accept: ["1:1", "4:3", "16:9"] # these leave the RAW whole
    required: false
    fix: Set the cropping to full, unless the lens is made for APS-C.
  drive_mode:
    widgets: [drivemode]
    want: [Single]
    accept: [Single silent]
    fix: Set the drive mode to single shooting.
  bracketing:
    widgets: [aeb]
    want: ["off"]
    required: false
    fix: Switch exposure bracketing off.
  continuous_autofocus:
    widgets: [continuousaf]
    want: ["Off"]
    fix: Disable Continuous AF (Preview AF) in the menu.
  # With the camera's own lock-up on, the first press only lifts the mirror and many bodies refuse a second.
  # Never write customfuncex instead: its layout differs by model, and a wrong one can hang the body.
  own_mirror_lock:
    widgets: [mirrorlock]
    want: ["0"]
    fix: Disable mirror lock-up in the menu; mtflab holds the mirror up with live view.
  storage:
    widgets: [capturetarget]
    want: [Internal RAM]
    accept: [Memory card]
    required: false
    fix: Put in a card with free space.
  auto_power_off:
    widgets: [autopoweroff]
    want: ["0"]
    required: false
    remind: true
    fix: Disable auto power-off in the menu.
  stabilisation:
    widgets: [imagestabilization]
    want: ["Off"]
    remind: true
    fix: Switch image stabilisation off, on the lens and in the menu.

focus_drive:
  widget: manualfocusdrive
  kind: choices
  live_view: true
  needs:
    widgets: [focusmode]
    want: [One Shot]
    accept: [AI Servo, AI Focus]
    write: false # Manual is the switch on the lens
    fix: Put the switch on the lens at AF to let mtflab focus.

button: # a full press without autofocus; libgphoto2 2.5.34 renamed both choices
  widget: eosremoterelease
  press: [Press Full MF, Press Full]
  let_go: [Release Full, Release]

mirror_lock_up:
  live_view: true
  description: Live view holds the mirror up.

release_fix: >-
  Disable mirror lock-up in the camera's menu (mtflab uses live view instead), take autofocus off the
  shutter button, and switch the camera off and on to empty its buffer.
