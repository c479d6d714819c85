"""Whether texts are English, which decides the default encoder before anything is downloaded."""

import re
from collections.abc import Sequence

import numpy as np

# Common in English, and rare in its neighbours: no "in", "is", "a", "was", "to", "on", "me" or "of".
_ENGLISH = frozenset(
    re.findall(
        r"\w+",
        """the and that this with you your it its what how why when where which who are have has not but from they
        there their would could should can cannot my be been were does did about than then just very some any
        she his him out up if or by our get got don doesn isn please need thanks new too only after into""",
    )
)
_WORD = re.compile(r"[^\W\d_]+")


def is_english(texts: Sequence[str]) -> bool:
    """False once a fair share of the texts is in another language."""
    sample = [_WORD.findall(text[:500].lower()) for text in texts[:: max(1, len(texts) // 500)]]
    sample = [words for words in sample if words]
    if not sample:
        return True
    if np.mean([np.mean([not word.isascii() for word in words]) > 0.15 for words in sample]) > 0.1:
        return False
    sentences = [words for words in sample if len(words) >= 8]
    if len(sentences) >= 10 and np.mean([_ENGLISH.isdisjoint(words) for words in sentences]) > 0.35:
        return False
    pooled = [word in _ENGLISH for words in sample for word in words]
    return len(pooled) < 30 or bool(np.mean(pooled) > 0.03)
