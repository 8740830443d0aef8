"""Parse parameters that arrive as text, and refuse YAML that drops the `!` of an expression."""

import base64
import binascii
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from hepnb.errors import InputError

TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|.""", re.DOTALL)
QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
YAML_OPTIONS = {"--parameters_file": "-f", "--parameters_yaml": "-y", "--parameters_base64": "-b"}


def split_items(text: str) -> list[str]:
    """Split `text` at the commas outside brackets and quotes, and unquote each item."""
    items = [""]
    depth = 0
    for token in TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += token
    stripped = filter(None, map(str.strip, items))
    return [item[1:-1] if QUOTED.fullmatch(item) else item for item in stripped]


def check_yaml_tags(text: str | bytes, source: str) -> None:
    """Raise if YAML reads the leading `!` of an unquoted value as a tag, and so discards it.

    Parameters
    ----------
    text : str or bytes
    source : str
        Where the text comes from, for the error message.

    Raises
    ------
    InputError
    """
    # A syntax error is reported by whichever parser loads the text.
    with suppress(yaml.YAMLError):
        for token in yaml.scan(text):
            if isinstance(token, yaml.TagToken) and token.value[0] != "!!":
                raise InputError(
                    f"Line {token.start_mark.line + 1} of {source} has an unquoted value that "
                    "starts with '!'. YAML discards that character, which inverts the condition. "
                    'Put the expression in quotes, as in "!bad && pt > 1".'
                )


def load_yaml(text: str | bytes, source: str) -> Any:
    """Parse YAML after `check_yaml_tags`, and raise `InputError` if it is invalid."""
    check_yaml_tags(text, source)
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"Cannot parse {source} as YAML: {error}") from None


def _iterate_yaml_options(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        name, _, attached = argument.partition("=")
        if name in YAML_OPTIONS:
            yield YAML_OPTIONS[name], attached or following
        elif argument[:2] in YAML_OPTIONS.values():
            yield argument[:2], argument[2:] or following


def check_command_line(arguments: Sequence[str], directory: Path) -> None:
    """Apply `check_yaml_tags` to the parameter files and strings of a papermill command.

    Parameters
    ----------
    arguments : sequence of str
        A command line. Commands other than papermill are ignored.
    directory : Path
        Where relative paths start.
    """
    if not any(Path(argument).stem == "papermill" for argument in arguments[:4]):
        return
    for option, value in _iterate_yaml_options(arguments):
        with suppress(OSError, binascii.Error):
            if option == "-y":
                check_yaml_tags(value, "papermill's -y argument")
            elif option == "-b":
                check_yaml_tags(base64.b64decode(value), "papermill's -b argument")
            elif (directory / value).is_file():  # A pipe has been consumed, and would block.
                check_yaml_tags((directory / value).read_bytes(), value)


def check_papermill_arguments() -> None:
    """Check the YAML that papermill has parsed, if papermill is this kernel's parent process."""
    try:
        parent = psutil.Process(os.getppid())
        arguments = parent.cmdline()
        directory = parent.cwd()
        if any(argument.startswith("--cwd") for argument in arguments):
            # papermill reads its parameter files before it changes directory.
            directory = parent.environ().get("PWD", directory)
    except psutil.Error, OSError:
        return
    check_command_line(arguments, Path(directory))
