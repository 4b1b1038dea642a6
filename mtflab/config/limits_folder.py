"""A folder of limits files, from which each lens takes those for its model."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from mtflab.config.limits import LIMITS_FOLDER, Limits, load_limits
from mtflab.core.builtin import is_builtin
from mtflab.core.errors import InputError
from mtflab.core.identity import Identity
from mtflab.core.matching import model_key, same_model

DEFAULT_STEM = "default"
MOST_FILES = 5000


@dataclass(frozen=True)
class LimitsFolder:
    folder: Path
    files: tuple[Limits, ...]

    def for_lens(self, identity: Identity) -> Limits | None:
        """Those that name the lens and the camera, or else the lens, or else the default."""
        fitting = [
            limits
            for limits in self.files
            if (not limits.lens_model or same_model(limits.lens_model, identity.lens_model))
            and (not limits.camera_model or same_model(limits.camera_model, identity.camera_model))
        ]
        # A model with limits of its own, though for another camera, is not held to the looser default.
        # Nor is an unnamed lens, which may be such a model.
        models = [one.lens_model for one in self.files if one.lens_model]
        if any(not identity.lens_model or same_model(one, identity.lens_model) for one in models):
            fitting = [one for one in fitting if one.lens_model]
        return max(fitting, key=lambda one: bool(one.camera_model), default=None)

    def nearest_model(self, identity: Identity) -> str | None:
        named = {model_key(one.lens_model): one.lens_model for one in self.files if one.lens_model}
        close = difflib.get_close_matches(model_key(identity.lens_model or ""), named, n=1, cutoff=0.8)
        return named[close[0]] if close else None


def load_limits_or_folder(name_or_path: str | Path) -> Limits | LimitsFolder:
    """Every file of a folder is read, so that a mistake in one cannot send its lenses to the default."""
    folder = Path(name_or_path).expanduser()
    if not folder.is_dir() or is_builtin(name_or_path, LIMITS_FOLDER):
        return load_limits(name_or_path)
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not 0 < len(paths) <= MOST_FILES:
        raise InputError(
            f"{folder} must hold from 1 to {MOST_FILES:,} limits files, and holds {len(paths):,}."
        )
    files, owners = [], dict[tuple[str, str], Path]()
    for path in paths:
        limits = load_limits(path)
        if not limits.lens_model and path.stem.casefold() != DEFAULT_STEM:
            raise InputError(
                f"{path} does not say which lens it is for. Give it a lens_model, or call it "
                f"{DEFAULT_STEM}.yaml to have it judge every lens that has no file of its own."
            )
        other = owners.setdefault(
            (model_key(limits.lens_model or ""), model_key(limits.camera_model or "")), path
        )
        if other != path:
            raise InputError(f"{other} and {path} are limits for the same lens and camera. Remove one.")
        files.append(limits)
    return LimitsFolder(folder, tuple(files))
