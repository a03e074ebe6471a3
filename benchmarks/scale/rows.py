"""More or fewer utterances than a corpus has."""

import itertools

import msgspec

from melmill import Utterance, corpora


def first(corpus, count=None):
    return itertools.islice((row for row in corpora.read(corpus) if isinstance(row, Utterance)), count)


def repeated(corpus, times):
    return (msgspec.structs.replace(row, id=f"{row.id}.{n}") for n in range(times) for row in first(corpus))
