from copy import deepcopy
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minidyn.dynamodb.api.parameters import write_of
from minidyn.dynamodb.engine.accesses import Verb
from minidyn.dynamodb.errors import DynamoError
from minidyn.dynamodb.values import numbers
from minidyn.dynamodb.values.normalise import NO_TYPE, read_item, sized_item
from minidyn.dynamodb.values.ordering import after_prefix, key_part
from minidyn.dynamodb.values.plain import plain_value
from minidyn.dynamodb.values.sizes import growth, item_size, value_size

seeded = settings(derandomize=True, database=None, deadline=None)
any_number = st.builds(
    lambda digits, exponent: numbers.canonical_number(f"{digits}e{exponent}"),
    st.integers(-(10**38) + 1, 10**38 - 1),
    st.integers(-130, 88) | st.integers(-3, 3),
)

MEASURED_SIZES = {
    1: ["0", "-0"],
    2: ["1", "12", "100", "0042", "0.15", "0.0000001", "1E125", "1E-100"],
    3: ["123", "1234", "1010", "1.2", "1.200", "-42"],
    4: ["123456", "1.234", "100.5"],
    5: ["3.14159"],
    20: ["1" * 38],
    21: ["-1." + "1" * 37],
}


@pytest.mark.parametrize(("size", "texts"), MEASURED_SIZES.items())
def test_number_sizes(size, texts):
    assert {numbers.number_size(numbers.canonical_number(text)) for text in texts} == {size}


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize("text", ["0.5", "0.50", "00.5", "1.0", "10", "0.0", "0.0" + "1" * 38])
def test_a_plain_number_has_the_same_form_as_one_with_an_exponent(sign, text):
    assert numbers.canonical_number(sign + text) == numbers.canonical_number(f"{sign}{text}e0")


@pytest.mark.parametrize("text", ["0." + "1" * 39, "1" * 19 + "." + "1" * 20, "1" * 39])
def test_a_plain_number_of_39_digits_is_refused(text):
    with pytest.raises(DynamoError, match="38 significant digits"):
        numbers.canonical_number(text)


@seeded
@given(any_number)
def test_a_number_is_as_large_as_its_encoding_as_a_key(number):
    assert numbers.number_size(number) == len(numbers.number_bytes(number))


@pytest.mark.parametrize(
    ("value", "size"),
    [
        ({"S": "é"}, 2),
        ({"B": "AA=="}, 1),
        ({"BS": ["AAA=", "AAAA"]}, 5),
        ({"L": [{"NULL": True}]}, 5),
        ({"M": {"ab": {"BOOL": True}}}, 7),
    ],
)
def test_value_sizes(value, size):
    assert value_size(value) == size


@pytest.mark.parametrize(
    ("text", "canonical"),
    [(".5", "0.5"), ("5.", "5"), ("+1.e2", "100"), ("0e125", "0"), ("0.0e126", "0"), ("-00", "0")],
)
def test_canonical_numbers(text, canonical):
    assert numbers.canonical_number(text) == canonical


REFUSED_NUMBERS = {
    "numeric value": ["", ".", " 1", "1\n", "NaN", "1e", "+e2", "1.2.3", "\u00b2", "1e" + "9" * 19],
    "overflow": ["1e126", "0e126", "1e99999999999", "1" + "0" * 100_000],
    "underflow": ["1e-131", "0e-131", "0." + "0" * 100_000 + "1"],
    "38 significant": ["1" * 39, "7" * 100_000],
}


@pytest.mark.parametrize("complaint", REFUSED_NUMBERS)
def test_refused_numbers(complaint):
    for text in REFUSED_NUMBERS[complaint]:
        with pytest.raises(DynamoError, match=complaint):
            numbers.canonical_number(text)


@pytest.mark.parametrize(
    ("number", "key"), [("1", "c102"), ("999.9", "c20a645b"), ("-0.09", "3f5c66")]
)
def test_number_keys_are_the_bytes_that_aws_hashes(number, key):
    assert numbers.number_bytes(number).hex() == key


@seeded
@given(st.lists(any_number))
def test_number_keys_sort_as_numbers(texts):
    by_key = sorted(texts, key=lambda text: key_part(numbers.number_bytes(text)))
    assert by_key == sorted(texts, key=Decimal)


@seeded
@given(st.lists(st.tuples(st.binary(max_size=3), st.binary(max_size=3))))
def test_joined_parts_sort_as_tuples(keys):
    assert sorted(keys, key=lambda key: b"".join(map(key_part, key))) == sorted(keys)


@seeded
@given(st.binary(max_size=2), st.binary(max_size=3))
def test_a_prefix_is_a_range(tail, other):
    prefix, key = b"k" + tail, b"k" + other
    assert (prefix <= key < after_prefix(prefix)) == key.startswith(prefix)


def test_arithmetic_is_exact_or_refused():
    assert numbers.add("9" * 37, "0.5") == "9" * 37 + ".5"
    assert numbers.subtract("0.1", "0.1") == "0"
    with pytest.raises(DynamoError, match="overflow"):
        numbers.add("1" + "0" * 50, "1")


@pytest.mark.parametrize("base64", ["AAAAA", "AB==", "A=A=", "AA A", "===="])
def test_bad_base64(base64):
    with pytest.raises(DynamoError, match=r"SerializationException.*Base64"):
        read_item({"a": {"B": base64}})


def test_plain_values_keep_every_digit():
    value = {"M": {"n": {"NS": ["1" + "0" * 40]}, "l": {"L": [{"B": "AA=="}, {"NULL": True}]}}}
    assert plain_value(value) == {"n": {Decimal("1E40")}, "l": [b"\0", None]}


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"a": None, "b": {}}, "The supplied Item contains a null AttributeValue: a is null"),
        ({"a": {}, "b": None}, NO_TYPE),
    ],
)
def test_a_put_names_a_null_attribute_if_that_is_its_first_error(item, message):
    with pytest.raises(DynamoError) as caught:
        write_of(Verb.PUT, {"Item": item})
    assert caught.value.message == message


def test_a_wrong_type_is_raised_at_once_and_a_wrong_meaning_in_its_turn():
    with pytest.raises(DynamoError, match="SerializationException"):
        read_item({"a": {"SS": []}, "b": {"L": [{"S": 1}]}})
    sent = read_item({"a": {"SS": []}, "b": {"N": "x"}})
    with pytest.raises(DynamoError, match="may not be empty"):
        sized_item(sent)


def test_an_item_stays_as_it_was_sent_and_shares_what_was_canonical():
    raw = {"kept": {"L": [{"N": "1"}]}, "changed": {"M": {"n": {"L": [{"N": "1.0", "S": None}]}}}}
    before = deepcopy(raw)
    sent = read_item(raw)
    item, size = sized_item(sent)

    assert sent == raw == before
    assert (item["changed"], size) == ({"M": {"n": {"L": [{"N": "1"}]}}}, 28)
    assert item["kept"] is raw["kept"]


def test_a_changed_copy_of_a_request_is_read_afresh():
    copied = deepcopy(read_item({"a": {"S": "x"}}))
    copied["a"] = {"N": "01"}
    assert sized_item(copied) == ({"a": {"N": "1"}}, 3)


SHARED = [{"S": "é"}, {"N": "-12"}, {"SS": ["a"]}, {"L": [{"NULL": True}]}]
values_that_share = st.recursive(
    st.sampled_from(SHARED),
    lambda values: (
        st.builds(dict, L=st.lists(values, max_size=3))
        | st.builds(dict, M=st.dictionaries(st.sampled_from("ab"), values))
    ),
    max_leaves=8,
)


@seeded
@given(*[st.dictionaries(st.sampled_from("ab"), values_that_share)] * 2)
def test_growth_is_the_difference_in_size(old, new):
    assert growth(old, new) == item_size(new) - item_size(old)
