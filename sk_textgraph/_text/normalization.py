"""Unicode normalisation of texts that look the same. Any change affects saved models."""

import unicodedata
from functools import cache

import regex

# Besides what Unicode calls ignorable: the tatweels, which only stretch a word, and the marks
# of intonation that Armenian writes above a word's vowel.
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\u0640\u07fa\u055b\u055c\u055e]"
_MEANINGFUL = "|".join(
    [
        r"\u200b",  # a zero-width space separates words
        r"(?<=\p{Script_Extensions=Arabic})\u200c",  # Persian spells with non-joiners
        r"(?<=\p{ExtPict}[\p{Emoji_Modifier}\ufe0f]?)\u200d(?=\p{ExtPict})",  # joins two emoji
        r"(?<=🏴)[\U000e0020-\U000e007f]+",  # names a region's flag
    ]
)
_IGNORED = regex.compile(rf"(?={_INVISIBLE})(?:({_MEANINGFUL})|.)")
# Unicode's stream-safe limit (UAX 15). Putting a longer run in order takes quadratic time.
_TOO_MANY_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+")

_APOSTROPHES = "‘’‛ʻʼ´′΄᾽᾿՚׳"
_LOOK_ALIKES = {**dict.fromkeys(_APOSTROPHES, "'"), "ŉ": "'n", "״": '"', "\u200b": " "}
_NAMED = {"QUESTION MARK": "?", "EXCLAMATION MARK": "!", "PERCENT SIGN": "%"}
_RESPELLED = regex.compile(r"[[\p{P}\p{S}ʻʼŉℹ\u200b]--\p{ASCII}]", regex.V1)
_DASH = regex.compile(r"[\p{Dash}--\p{Emoji}]", regex.V1)
_STYLED_LETTER = regex.compile(r"[\p{S}&&\p{Alphabetic}]", regex.V1)
_OTHER_NUMBERS = regex.compile(r"(\p{No}+)")
_BACKTICK_IN_WORD = regex.compile(r"`(?<=[\p{L}\p{M}]`)(?=\p{L})")
_GREEK_QUESTION_MARK = regex.compile(r";(?<=\p{Greek};)")


def normalize(text: str, lowercase: bool) -> str:
    """Return the text in NFKC, without invisible characters, and with plain punctuation."""
    if text.isascii():
        text = text.lower() if lowercase else text
    else:
        text = _normalize_unicode(text, lowercase)
    return _BACKTICK_IN_WORD.sub("'", text) if "`" in text else text


def _normalize_unicode(text: str, lowercase: bool) -> str:
    text = _IGNORED.sub(r"\1", text)
    text = _TOO_MANY_MARKS.sub(r"\1", text)
    # Composing first gives canonically equivalent texts the same characters to respell.
    text = unicodedata.normalize("NFC", text)
    text = _RESPELLED.sub(lambda match: _respell(match[0]), text)

    # NFKC would turn 10² into 102 and 1½ into 11⁄2, so such numbers are left as they are.
    parts = _OTHER_NUMBERS.split(text)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    text = _GREEK_QUESTION_MARK.sub("?", "".join(parts))
    if not lowercase:
        return text
    # Lowering the Turkish İ leaves a second dot, and can make marks composable.
    return unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i"))


@cache
def _respell(character: str) -> str:
    """Return the plain spelling of a symbol or a punctuation mark."""
    if character in _LOOK_ALIKES:
        return _LOOK_ALIKES[character]
    if _DASH.match(character):
        return "-"
    plain = unicodedata.normalize("NFKC", character)
    if any(map(str.isalnum, plain)) and not _STYLED_LETTER.match(character):
        # A symbol that stands for letters, as ™ and ㎏ do, must not join the word beside it.
        return f" {plain} "
    if plain != character:
        return "".join(each if each.isascii() else _respell(each) for each in plain)
    if unicodedata.category(character) == "Po":
        name = unicodedata.name(character, "")
        return next((mark for ending, mark in _NAMED.items() if name.endswith(ending)), plain)
    return plain
