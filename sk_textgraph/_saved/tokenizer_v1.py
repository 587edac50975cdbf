"""The tokeniser of models that were saved in format 1. Any change here changes their results."""

import unicodedata

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}\u200c]*"
TOKEN = regex.compile(
    "|".join(
        [
            r"\n",
            r"[a-z0-9]++(?![^\x00-\x26\x28-\x40])",
            rf"{_WORD}(?:['\u200d]{_WORD})*",
            rf"[{_UNSPACED}--\p{{P}}]\p{{M}}*",
            r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}])\X",
            r"[!?%\p{Sc}]",
        ]
    ),
    regex.V1,
)
_INVISIBLE = regex.compile(r"[\u00ad\u200e\u200f\u202a-\u202e\u2060\ufe0e\ufe0f\ufeff]")


def normalize(text: str, lowercase: bool) -> str:
    if text.isascii():
        return text.lower() if lowercase else text
    text = _INVISIBLE.sub("", text).replace("’", "'").replace("ʼ", "'")
    text = unicodedata.normalize("NFKC", text)
    if not lowercase:
        return text
    return unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i"))
