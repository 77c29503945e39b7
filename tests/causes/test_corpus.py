"""The fingerprint groups the corpus as it is labelled."""

import re
from collections import Counter
from math import comb
from pathlib import Path
from typing import NamedTuple

from retention.causes.fingerprint import cause_of
from retention.store.chokaq import REASON_NUMBERS
from retention.store.rows import Row


class Trace(NamedTuple):
    label: str
    form: str
    text: str

    @property
    def cause(self):
        return cause_of(Row("", "", "", "", REASON_NUMBERS[self.form.split(";")[0]]), self.text)


def read_corpus():
    for file in sorted(Path(__file__).with_name("corpus").glob("*.txt")):
        label, *rest = re.split(r"\n==== (.+)\n", file.read_text(encoding="utf-8").removesuffix("\n"))
        for form, text in zip(rest[::2], rest[1::2], strict=True):
            yield Trace(label, form, text.replace("\n", "\r\n") if form.endswith("CRLF") else text)


CORPUS = list(read_corpus())


def precision_and_recall(group_of):
    def pairs(key):
        return sum(comb(size, 2) for size in Counter(map(key, CORPUS)).values())

    agreed = pairs(lambda trace: (trace.label, group_of(trace)))
    return agreed / pairs(group_of), agreed / pairs(lambda trace: trace.label)


def test_pairwise_precision_and_recall():
    assert len({trace.text for trace in CORPUS}) >= 200
    assert len({trace.label for trace in CORPUS}) >= 25
    assert min(precision_and_recall(lambda trace: trace.cause.id)) >= 0.98


def test_simpler_groupings_fall_short():
    assert precision_and_recall(lambda trace: trace.cause.exception)[0] < 0.98
    assert precision_and_recall(lambda trace: trace.cause.frame)[0] < 0.98
    assert precision_and_recall(lambda trace: trace.text.split(":")[0])[1] < 0.98


def test_each_trace_gets_its_label():
    named = ((trace, " at ".join(filter(None, trace.cause[1:]))) for trace in CORPUS)
    assert [(trace.label, trace.form, label) for trace, label in named if label != trace.label] == []
