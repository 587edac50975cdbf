"""The regular expression for a token of normalised text. Any change affects saved models.

Words follow Unicode's word boundaries (UAX 29). Every other visible character makes a token too,
except ordinary punctuation in its ordinary position, such as a comma after a word.
"""

import regex

# Words.
# Scripts that are written without spaces are split into characters. Edges act as bigrams.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{Nl}}\p{{Nd}}]--{_UNSPACED}]"  # or digit
_IN_WORD = rf"[{_LETTER}\p{{M}}]"
_LETTERS = rf"{_LETTER}[{_IN_WORD}--\u20e3]*(?!\u20e3)"  # U+20E3 makes a digit a keycap emoji
_JOINER = "|".join(
    [
        # UAX 29 also joins letters at "." and ":", but there a space is too often missing.
        r"[\p{Word_Break=MidLetter}'\u200c--:]",
        r"(?<=\d)[\p{Word_Break=MidNum}\p{Word_Break=MidNumLet}\u066b](?=\d)",
        r'(?<=\p{Hebrew})"(?=\p{Hebrew})',
    ]
)
_WORD = rf"{_LETTERS}(?:(?:{_JOINER}){_LETTERS})*"

# Emoji (UTS 51). Unassigned pictographs are the emoji of later versions of Unicode.
_PICTURE = r"[[\p{Emoji}--\p{ASCII}][\p{ExtPict}&&\p{Cn}]]\p{Emoji_Modifier}?"
_EMOJI = "|".join(
    [
        r"\p{Regional_Indicator}{2}",
        r"[\d#*]\u20e3",
        rf"{_PICTURE}(?:\u200d{_PICTURE})*[\U000e0020-\U000e007f]*",
    ]
)

# Punctuation and symbols.
_QUOTE = r"[\p{Quotation_Mark}`]"
_STOP = r"[\p{Terminal_Punctuation}\p{Word_Break=MidLetter}・\u0f0b--[!?]]"
_PROSE = rf"[{_STOP}{_QUOTE}\p{{Ps}}\p{{Pe}}\p{{Pc}}\-]"
_SYMBOL = rf"[[\p{{S}}\p{{P}}\p{{No}}\p{{Co}}]--{_PROSE}]"
_DRAWN = rf"[[\p{{P}}\p{{Sm}}\p{{Sk}}]--{_QUOTE}]"  # what emoticons and arrows are made of
_ENDING = rf"[.,!?{_QUOTE}]"
_EYES = r"(?<![:;]{2})[:;=]"  # trying at every colon of a long run would take quadratic time
_TAG_BRACKETS = rf"(?:</|(?<!{_IN_WORD})<)(?=\p{{L}})|/>|(?<=\p{{L}})>(?!{_LETTER})"
_NOT_PROSE = "|".join(
    [
        # A run of punctuation that touches no word: ^_^ (: ->
        rf"(?<!\S){_DRAWN}{{2,}}(?<!{_ENDING})(?={_ENDING}*+(?!\S))",
        # Prose puts a space after a colon, so this is an emoticon even beside a word: fine:-)
        rf"{_EYES}['\-]?(?:\p{{Pe}}+|(?P<mouth>[{_DRAWN}--{_ENDING}])(?P=mouth)*+(?!{_LETTER}))",
        # A stop that begins a word: .NET :D
        rf"(?<![^\s\p{{Ps}}{_QUOTE}]){_STOP}(?={_LETTER})",
        # A dash with a word on one side only is a sign: -5 -$5 A-
        rf"(?<![{_IN_WORD}\-])-++(?={_LETTER}|[.\p{{Sc}}]\d)",
        rf"(?<={_IN_WORD})-++(?![\p{{L}}\d])",
        # Between digits, a dash or a colon is an operator: 3-5 2:1
        r"(?<=\d)[\-:](?=\d)",
    ]
)

TOKEN = regex.compile(
    "|".join(
        [
            r"\n",  # separates the strings that are tokenised in one call
            r"[a-z0-9]++(?=[.,]?\n)",  # a short cut for the commonest case
            _WORD,
            rf"[{_UNSPACED}--\p{{P}}]\p{{M}}*",
            _EMOJI,
            rf"(?:{_TAG_BRACKETS})(*SKIP)(*FAIL)",
            _NOT_PROSE,
            # A run of one symbol is one token, so ★★★★ differs from ★★★★★, and ===== is one.
            rf"(?P<symbol>{_SYMBOL})(?P=symbol)*+",
        ]
    ),
    regex.V1,
)
