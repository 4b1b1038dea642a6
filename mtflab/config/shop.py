"""A shop's letterhead, for the customer's sheet. See docs/how-to/sheet.md."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from mtflab.config.loading import load_yaml
from mtflab.config.model import ConfigFile, file_folder

_MOST_LINES = 5


class Shop(ConfigFile):
    name: str = Field(default="", max_length=120)
    address: str = Field(default="", max_length=400)
    logo: Path | None = None
    signature: str = Field(default="Checked by", max_length=120)
    footer: str = Field(default="", max_length=600)
    paper: Literal["a4", "letter"] = "a4"
    fonts: Path | None = None

    @field_validator("name", "address", "signature", "footer")
    @classmethod
    def _few_lines(cls, text: str) -> str:
        if len(text.strip().splitlines()) > _MOST_LINES:
            raise ValueError(f"The sheet has room for {_MOST_LINES} lines of this.")
        return text.strip()

    @field_validator("logo", "fonts")
    @classmethod
    def _beside_the_file(cls, given: Path | None, info: ValidationInfo) -> Path | None:
        if given is None:
            return None
        path, is_logo = file_folder(info) / given.expanduser(), info.field_name == "logo"
        if not (path.is_file() if is_logo else path.is_dir()):
            raise ValueError(f"There is no {'file' if is_logo else 'folder'} {path}.")
        return path


def load_shop(path: str | Path) -> Shop:
    return load_yaml(Path(path).expanduser(), Shop)
