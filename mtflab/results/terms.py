"""The named terms of the uncertainty budget. Each has a row in docs/methods/uncertainty.md."""

import enum


class Term(enum.StrEnum):
    """Stored name, what it is, and what would help. The names are in files: never change them."""

    label: str
    cure: str

    def __new__(cls, name: str, label: str, cure: str = "") -> "Term":
        member = str.__new__(cls, name)
        member._value_, member.label, member.cure = name, label, cure
        return member

    # The only random term: it is `sd_random`, and all the others make up `sd_systematic`.
    NOISE = "noise", "Noise and scatter of the samples", "Take more frames, or add a longer exposure."
    RESPONSE = "response", "What is left of the sensor's nonlinearity and of errors of position"
    FAR_LIGHT = (
        "far-light",
        "Light that falls beyond the windows",
        "Use points or edges that lie further apart on the sensor: move closer, or use a coarser target.",
    )
    SPARSE = (
        "sparse",
        "Change of the field between the samples, and beyond the last",
        "Let the target fill the frame to its corners, or add frames with the camera aimed a little aside.",
    )
    ROUNDING = (
        "rounding",
        "Faint light that coarse steps or clipped blacks take away",
        "Save the frames with 12 bits or more, and with a black level that leaves the dark ground's noise.",
    )

    # Points.
    BACKGROUND = "background", "The level under each point", "Add a longer exposure, and darken the room."
    ALIASING = (
        "aliasing",
        "Aliasing that the points' places on the pixels do not cancel",
        "Roll the camera by about a degree, or add frames with the camera aimed a little aside.",
    )
    PINHOLE = "pinhole", "The size of the pinholes", "Use smaller holes, or stand further back."
    MOVEMENT = "movement", "Movement between the frames", "Use a stiffer support."
    FOCUS = (
        "focus",
        "The defocus that the focus search left",
        "Use the drive's shortest steps, or a steadier drive. A sweep through focus shows what it hides.",
    )
    TURNING = (
        "turning",
        "The defocus from turning the camera at a finite distance",
        "Use a collimator, stand further back, or add a sweep through focus.",
    )
    RECIPE = "recipe", "The blur and the threshold of the paper's recipe", "Use the default method."

    # Edges.
    SHADING = "shading", "The chart's own shading", "Use a flat print, from further away."
    OBLIQUITY = (
        "obliquity",
        "Edges that are turned from sagittal or meridional",
        "Use `mtflab target squares`.",
    )
    NOISE_FLOOR = "noise-floor", "Contrast that is lost in the noise", "Expose more, or use a lower ISO."

    # Photographs.
    READING = (
        "reading",
        "What the CNN cannot tell from the subjects",
        "Add different scenes, with crisp edges.",
    )
    SUBJECT = (
        "subject",
        "How crisp the subjects of training were, and a halo that an even texture may hide",
        "Measure the lens on the panel or a chart.",
    )
    EDGES = (
        "edges",
        "Disagreement with the photographs' own edges",
        "Repeat on a tripod with other scenes, or use `mtflab edges` on a chart.",
    )

    # Sensors and benches.
    LOSSY = "lossy", "The camera's lossy compression", "Set the camera to uncompressed or lossless RAW."
    SHAKE = (
        "shake",
        "A smear that is the same in every frame",
        "Use an electronic shutter or a stiffer support.",
    )
    PHASE_DETECTION = (
        "phase-detection",
        "Pixels that the camera filled in",
        "Add frames with the camera aimed a little aside.",
    )
    EXCESS = "excess", "An MTF above what diffraction allows", "Check the f-number, the pitch and the panel."
    GHOST = "ghost", "A ghost image", "If the lens has a filter, take it off."
    HAZE = "haze", "The measure of veiling glare", "Add a longer exposure, and darken the room."
