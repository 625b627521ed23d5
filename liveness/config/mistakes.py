"""Mistakes in service.toml, named by their cause. No message quotes a value: it may be a secret."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection
from tomllib import TOMLDecodeError

_STRING = re.compile(r"""\"(?:[^"\\]|\\.)*"|'[^']*'|#.*""")
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u00b4"
_BACKSLASH = (
    "a backslash in double quotes begins an escape; write a path with /, as it is on the door's"
    " computer, or put the text in 'single quotes'"
)


def explain_syntax(text: str, error: TOMLDecodeError) -> str:
    """Name what an editor, another language or Windows has left on the line that is not TOML."""
    lines = text.split("\n")
    place = re.search(r"at line (\d+)", str(error))
    number = int(place[1]) if place else len(lines)
    cause = _cause(lines[number - 1].removesuffix("\r"), str(error))
    return f"line {number}: {cause}" if cause else str(error)


def _cause(line: str, error: str) -> str | None:
    bare = _STRING.sub("", line)
    if line.lstrip().startswith("```"):
        return "the ``` round a pasted example is no part of it; delete this line"
    if "\r" in line:
        return "its lines end in a carriage return alone; save the file with LF or CRLF line ends"
    if any(quote in bare for quote in _CURLY_QUOTES):
        return 'has curly quotes, as a word processor makes; type straight ones: "'
    for char in bare:
        if char not in " \t" and unicodedata.category(char) in ("Zs", "Zl", "Zp", "Cf"):
            name = unicodedata.name(char, "hidden character").lower()
            return f"has a {name} (U+{ord(char):04X}), as pasted text may; type the line again"
    if re.search(r"=\s*(?!true|false)(?i:true|false|yes|no|on|off)\s*$", bare):
        return "write true or false, in lower case, or put a word in quotes"
    if "\\" in line and re.search("(?i)escape|hex value", error):
        return _BACKSLASH
    if re.fullmatch(r"\s*\w+\s*:[^=]*", bare):
        return "write key = value, with = in place of the colon"
    if re.match(r"\s*(;|//)", bare):
        return "a comment begins with #"
    if re.search(r"=\s*\d+,\d+\s*$", bare):
        return "write a number with a point, as 0.5, and a list in brackets, as [640, 480]"
    if error.startswith("Invalid value") and re.search(r"=\s*[A-Za-z/~.]", bare):
        return 'text needs quotes, as in name = "door"'
    if error.startswith("Cannot overwrite"):
        return "this key is set twice; each camera needs a [[camera]] line of its own"
    return None


def explain_value(message: str, keys_of: Callable[[str], Collection[str]]) -> str:
    """Put the key first in one of msgspec's errors, and say it in TOML's terms, not JSON's."""
    text, _, where = message.partition(" - at `$.")
    where = where.rstrip("`")
    if unknown := re.match(r"Object contains unknown field `(.*)`", text, re.DOTALL):
        close = difflib.get_close_matches(unknown[1].lower(), keys_of(where), 1)
        name = repr(unknown[1])[1:-1]
        hint = f"; did you mean {close[0]}?" if close else ""
        if not where and unknown[1] in keys_of("camera"):
            hint = "; it belongs under [[camera]]"
        elif where and unknown[1] in keys_of("") and unknown[1] not in close:
            hint = "; it belongs at the top of the file, above every table"
        return f"{where}.{name}: unknown key{hint}".lstrip(".")
    if where.endswith("rotation"):
        text = "must be 0, 90, 180 or 270"
    elif where.endswith("format"):
        text = 'must be four letters, such as "MJPG" or "YUYV"'
    elif where.endswith("certificate"):
        text = 'must be the SHA-256 fingerprint: "sha256:" and 64 hexadecimal digits'
    elif where.endswith("challenge"):
        text = 'must be "off", "uncertain" or "always"'
    elif where == "version":
        text = "this release reads only version 1, written without quotes"
    elif re.match(r"Expected `(bool|int|float)( \| null)?`, got `str`", text):
        text += "; leave the quotes out"
    text = re.sub(r"Expected `str` matching regex .*x1f.*", "must be one line of text", text)
    text = text.replace(" | null", "").replace("`object`", "a table").replace("Object ", "")
    return f"{where}: {text[0].lower()}{text[1:]}"
