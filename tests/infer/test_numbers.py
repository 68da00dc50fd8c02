"""Numbers as people write them, in the text that Arrow casts."""

from decimal import Decimal

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from lakewright.values.cells import Cells

AMOUNTS = st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=5)
MARKS = st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("\u202f", ",")])
FORMS = st.sampled_from(["{sign}{}", "{sign}{} €", "${sign}{}", "{sign}${}", "{}{sign}", " {sign}{} "])


@given(AMOUNTS, MARKS, FORMS)
def test_grouping_currency_and_the_place_of_the_sign_leave_the_value_alone(amounts, marks, form):
    spelt = (f"{abs(each):,}".translate(str.maketrans(",.", "".join(marks))) for each in amounts)
    texts = [form.format(text, sign="-" * (each < 0)) for text, each in zip(spelt, amounts, strict=True)]
    plain = Cells(pa.array(["", *texts])[1:], (), True).plain_numbers(lambda _: True, marks[1])
    assert list(map(Decimal, plain.to_pylist())) == amounts
