"""The options that the library's messages name, in the words of the command line."""

import re

from linkfit.errors import OPTION

#: The flags that are not just their keyword with hyphens.
_RENAMED = {
    "acceleration": "--max-acceleration",
    "arguments": "--xacro",
    "distances": "--distance",
    "effort": "--max-effort",
    "fixed": "--fix",
    "jerk": "--max-jerk",
    "joint_names": "--joints",
    "outputs": "--output",
    "velocity": "--max-velocity",
}


def flag(keyword: str) -> str:
    return _RENAMED.get(keyword, "--" + keyword.replace("_", "-"))


def as_flags(text: str) -> str:
    """`angle_unit='deg'` becomes --angle-unit deg, and `columns=['x', 'y']` --columns x,y."""
    text = text.replace("` in `Limits`", "`")  # The limits are flags like any other.
    return OPTION.sub(lambda option: _typed(*option.groups()), text)


def _typed(keyword: str, value: str) -> str:
    if value in ("", "True"):
        return flag(keyword)
    if value == "False":
        return "--no-" + flag(keyword).removeprefix("--")
    if value.startswith(("[", "(")):
        value = re.sub(r"['\"]", "", value[1:-1]).replace(", ", ",")
    else:
        value = value.strip("'\"")
    if re.search(r"[\s;()\[\]{}]", value):
        value = f"'{value}'"  # For the shell.
    # A value with a minus sign would be taken for another flag.
    return f"{flag(keyword)}{'=' if value.startswith('-') else ' '}{value}"
