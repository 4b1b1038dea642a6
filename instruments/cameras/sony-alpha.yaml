# Sony Alpha, with USB connection set to PC Remote. The keys: docs/reference/camera-profile.md.
version: 1
name: sony-alpha
matches: ["sony*"]

aperture: [f-number] # lists f/1 to f/64 whatever the lens
shutter: [shutterspeed]
iso: [iso]
hot_pixel_filter_from_s: 4 # as Mark Shelley found on the A7R II and A7S II
buffer_files: ["/capt*"]

newer_library:
  models: ["*ilce-7m4", "*ilce-7c", "*ilce-6700", "*ilce-1m2"]
  gphoto2: "2.6.4"
  otherwise: each setting steps slowly towards its value.

rules:
  mode_dial:
    widgets: [expprogram]
    want: [M]
    write: false # bodies acknowledge the write and ignore it
    remind: true
    fix: Turn the mode dial to M, or choose Manual Exposure in the menu if there is no dial.
  raw:
    widgets: [imagequality]
    want: [RAW]
    accept: ["RAW+*"]
    remind: true
    fix: Set the file format to RAW.
  file_for_the_computer:
    widgets: [pcsaveimgformat]
    want: [RAW Only]
    accept: ["RAW & *"]
    required: false # it matters only for RAW+JPEG
    fix: In the PC Remote settings, set RAW+J PC Save Image to RAW Only.
  focus_mode: # in any other mode the release starts autofocus
    widgets: [focusmode]
    want: [Manual]
    remind: true
    fix: Set the focus mode to MF in the menu, and leave any switch on the lens at AF.
  crop:
    widgets: [sensorcrop]
    want: ["Off"]
    required: false
    fix: Switch APS-C shooting off, unless the lens is made for APS-C.
  drive_mode:
    widgets: [capturemode]
    want: [Single Shot]
    fix: Set the drive mode to Single Shooting.
  storage:
    widgets: [capturetarget]
    want: [sdram, card+sdram]
    fix: In the PC Remote settings, set the still image destination to PC Only.
  stabilisation:
    widgets: [imagestabilization]
    want: ["Off"]
    remind: true
    fix: Switch SteadyShot off, in the menu and on the lens.

focus_drive:
  widget: manualfocus
  kind: size

mirror_lock_up:
  description: No mirror moves. Switch the e-front curtain shutter on against shutter shock.

release_fix: Set USB Connection to PC Remote and the focus mode to MF, and leave any menu on the camera.

timing:
  ready_s: 5 # just after connecting, settings read as Bulb or are missing
  call_s: 90 # older bodies step towards a value for seconds
  read_back_s: 3
