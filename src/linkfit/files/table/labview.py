"""LabVIEW's measurement files (.lvm): a header for the file, one for the channels, and a table."""

import re

from linkfit.errors import LinkfitError

FIRST_WORDS = b"LabVIEW Measurement"
_END_OF_HEADER = re.compile(rb"^\*\*\*End_of_Header\*\*\*", re.M)
_NAMES = re.compile(rb"^X_Value([\t,]).*", re.M)


def as_plain_table(data: bytes, path: str) -> tuple[bytes, str, dict[str, str]]:
    """The same lines as delimited text with units in its header, their separator, and `scalars`."""
    found = _NAMES.search(data)
    if not found:
        message = "this LabVIEW file has no line of names that starts with X_Value. Save it again."
        raise LinkfitError(message, file=path)
    if another := _END_OF_HEADER.search(data, found.end()):
        raise LinkfitError(
            "a second segment's header ends here. Give each segment a file of its own, or have "
            "LabVIEW write one header only.",
            file=path,
            line=data.count(b"\n", 0, another.start()) + 1,
        )
    separator = found[1].decode()
    above = [line.split(separator) for line in data[: found.start()].decode().split("\n")[:-1]]
    tags = {cells[0]: cells for cells in above}
    names = found[0].decode().split(separator)

    def tag(name: str, column: int) -> str:
        return "".join(tags.get(name, [])[column : column + 1]).strip()

    headers, steps = [], {}
    for k, name in enumerate(names):
        unit = tag("Y_Unit_Label", k)
        if name == "X_Value" and tag("X_Columns", 1) == "No":
            name, unit = "", ""
        elif name == "X_Value":  # Its tags are those of the channel that follows.
            name = tag("X_Dimension", k + 1).lower() or "time"
            unit = tag("X_Unit_Label", k + 1) or ("s" if name == "time" else "")
            if names.count("X_Value") > 1:
                name = f"{''.join(names[k + 1 : k + 2])}/{name}"
        elif tag("Delta_X", k) and tag("X_Dimension", k).lower() in ("", "time"):
            steps[f"{name} Delta_t"] = f"{tag('Delta_X', k)} {tag('X_Unit_Label', k) or 's'}"
        headers.append(f"{name} [{unit}]" if unit else name)
    remarks = [f"# {' '.join(c)}" if c[0] in ("Description", "Notes") else "" for c in above]
    head = "\n".join([*remarks, separator.join(headers)])
    return head.encode() + data[found.end() :], separator, steps
