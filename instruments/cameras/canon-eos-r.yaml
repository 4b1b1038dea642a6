# Canon's mirrorless bodies, EOS R and M. The keys: docs/reference/camera-profile.md.
version: 1
name: canon-eos-r
extends: canon-eos
matches: ["canon*eos r", "canon*eos r[0-9pa]*", "canon*eos m*", "canon*eos kiss m*"]

newer_library:
  models: ["*r6 mark iii*"]
  gphoto2: "2.6.4"
  otherwise: the shutter fires and no file comes.
  required: true

focus_drive:
  widget: manualfocusdrive
  kind: choices
  live_view: true
  needs: # many RF lenses have no switch, and leave the choice to the body
    widgets: [focusmode]
    want: [One Shot]
    accept: [AI Servo, AI Focus]
    fix: Put any switch on the lens or body at AF to let mtflab focus.

mirror_lock_up:
  description: There is no mirror. Choose the electronic first curtain in the menu against shutter shock.

release_fix: Take autofocus off the shutter button, and switch the camera off and on to empty its buffer.
