"""The few calls of Aravis 0.8 that a GenICam camera needs, through ctypes."""

import ctypes
import ctypes.util
import functools
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from mtflab.core.errors import DeviceError

_INSTALL = (
    "A `genicam` camera needs Aravis 0.8, from 0.8.26 on. On Debian or Ubuntu, run "
    "`sudo apt install libaravis-0.8-0`; with conda, `conda install -c conda-forge aravis`."
)


class _GError(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


class AravisError(DeviceError):
    pass


class FoundCamera(NamedTuple):
    device_id: str
    vendor: str
    model: str
    serial: str


class Image(NamedTuple):
    content: bytes
    width_px: int
    height_px: int
    row_padding: int  # bytes


@functools.cache
def library() -> ctypes.CDLL:
    prefixes = filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX")))
    in_conda = [str(path) for prefix in prefixes for path in Path(prefix, "lib").glob("libaravis-0.8*.*")]
    for name in filter(None, [*in_conda, "libaravis-0.8.so.0", ctypes.util.find_library("aravis-0.8")]):
        try:
            found = ctypes.CDLL(name)
        except OSError:
            continue
        if hasattr(found, "arv_buffer_get_image_padding"):
            return found
    raise DeviceError(_INSTALL)


def call(name: str, returns: Any, *arguments: Any) -> Any:
    """Text goes and comes as `str`. Any other argument must be a ctypes value or an `int`."""
    function = library()[name]
    function.restype = returns
    answer = function(*(one.encode() if isinstance(one, str) else one for one in arguments))
    if returns is c_char_p:
        return "".join(filter(str.isprintable, (answer or b"").decode(errors="replace"))).strip()
    return c_void_p(answer) if returns is c_void_p else answer


def checked(name: str, returns: Any, *arguments: Any) -> Any:
    """For the functions that end in a `GError **`."""
    error = POINTER(_GError)()
    answer = call(name, returns, *arguments, byref(error))
    if error:
        message = error.contents.message.decode(errors="replace").rstrip(".")
        call("g_error_free", None, error)
        raise AravisError(f"Aravis answered: {message}.")
    return answer


def find_cameras() -> list[FoundCamera]:
    call("arv_update_device_list", None)
    facts = ("id", "vendor", "model", "serial_nbr")
    return [
        FoundCamera(*(call(f"arv_get_device_{fact}", c_char_p, index) for fact in facts))
        for index in range(call("arv_get_n_devices", c_uint))
    ]


class Device:
    """An open camera. Features are read and written as text, whatever their type on this model."""

    def __init__(self, device_id: str) -> None:
        self.handle = checked("arv_camera_new", c_void_p, device_id)

    def close(self) -> None:
        call("g_object_unref", None, self.handle)

    def has(self, feature: str) -> bool:
        return bool(checked("arv_camera_is_feature_available", c_int, self.handle, feature))

    def read(self, feature: str) -> str:
        return checked("arv_gc_feature_node_get_value_as_string", c_char_p, self._node(feature))

    def write(self, feature: str, value: str) -> None:
        checked("arv_gc_feature_node_set_value_from_string", None, self._node(feature), value)

    def choices(self, feature: str) -> list[str]:
        count = c_uint()
        name = "arv_camera_dup_available_enumerations_as_strings"
        texts = checked(name, POINTER(c_char_p), self.handle, feature, byref(count))
        found = [texts[index].decode(errors="replace") for index in range(count.value)]
        call("g_free", None, texts)
        return found

    def float_bounds(self, feature: str) -> tuple[float, float]:
        low, high = c_double(), c_double()
        checked("arv_camera_get_float_bounds", None, self.handle, feature, byref(low), byref(high))
        return low.value, high.value

    def integer_bounds(self, feature: str) -> tuple[int, int]:
        """The upper is the greatest value that its increment allows."""
        low, high = c_int64(), c_int64()
        checked("arv_camera_get_integer_bounds", None, self.handle, feature, byref(low), byref(high))
        step = max(checked("arv_camera_get_integer_increment", c_int64, self.handle, feature), 1)
        return low.value, high.value - (high.value - low.value) % step

    def unit(self, feature: str) -> str:
        return call("arv_gc_float_get_unit", c_char_p, self._node(feature))

    def acquire(self, limit_s: float) -> Image | None:
        """One frame, begun by this call. None if it came with gaps. Raises if none came."""
        buffer = checked("arv_camera_acquisition", c_void_p, self.handle, c_uint64(round(1e6 * limit_s)))
        if not buffer:
            raise AravisError(f"No frame came within {limit_s:.0f} s.")
        try:
            if call("arv_buffer_get_status", c_int, buffer) != 0:
                return None
            # The buffer has the payload's size. What it says of its own is 0 on some streams.
            start, image = (
                call(f"arv_buffer_get_{one}", c_void_p, buffer, None) for one in ("data", "image_data")
            )
            size = checked("arv_camera_get_payload", c_uint, self.handle) - (image.value - start.value)
            content, row_padding = ctypes.string_at(image, size), c_int()
            call("arv_buffer_get_image_padding", None, buffer, byref(row_padding), byref(c_int()))
            width_px, height_px = (
                call(f"arv_buffer_get_image_{one}", c_int, buffer) for one in ("width", "height")
            )
            return Image(content, width_px, height_px, row_padding.value)
        finally:
            call("g_object_unref", None, buffer)

    def _node(self, feature: str) -> c_void_p:
        device = call("arv_camera_get_device", c_void_p, self.handle)
        if not (node := call("arv_device_get_feature", c_void_p, device, feature)):
            raise AravisError(f"The camera has no {feature}.")
        return node
