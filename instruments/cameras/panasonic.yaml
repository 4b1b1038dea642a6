# Panasonic Lumix, with the USB mode set to PC (Tether). The keys: docs/reference/camera-profile.md.
version: 1
name: panasonic
extends: generic
matches: ["panasonic*"]

live_view: [viewfinder]

# libgphoto2 lists the image format as bare numbers, so only the first frame shows whether it is RAW.
rules:
  mode_dial:
    widgets: [expmode, expprogram]
    want: [M]
    write: false
    remind: true
    fix: Turn the mode dial to M.
  focus_mode:
    widgets: [focusmode, afmode]
    want: [Manual, MF]
    remind: true
    fix: Set the camera to manual focus, or it will refocus at every release.

mirror_lock_up:
  description: There is no mirror. Choose the electronic front curtain in the menu against shutter shock.

release_fix: Set the USB mode to PC (Tether), the focus to MF and the drive to single shots, and put in a card.
