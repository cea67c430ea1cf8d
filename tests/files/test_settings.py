"""YAML and JSON, read strictly."""

import time
from math import inf, pi

import pytest

from linkfit import LinkfitError
from linkfit.files.settings import read_settings


def read(tmp_path, text, name="a.yaml"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_settings(tmp_path / name)


def test_scalars_mean_what_people_mean(tmp_path):
    text = "[1e-3, -.5, 010, 1:30, no, '2', True, ~, -.inf, !degrees 180, !!str 3, 2024-01-01]"
    expected = [0.001, -0.5, 10, "1:30", "no", "2", True, None, -inf, pi, "3", "2024-01-01"]
    assert read(tmp_path, text) == expected


def test_anchors_merge_and_sections_know_their_lines(tmp_path):
    found = read(tmp_path, "- &leg {a: 1, b: 2}\n\n- {b: 3, <<: *leg}\n- *leg\n")
    assert found == [{"a": 1, "b": 2}, {"a": 1, "b": 3}, {"a": 1, "b": 2}]
    assert found[1].line == 3


@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_are_read(tmp_path, name, encoding):
    assert read(tmp_path, '{"größe":\r\n 1}'.encode(encoding), name) == {"größe": 1}


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        ("a: 1\nb: 2\na: 3", "a.yaml", "line 3: 'a' is given twice"),
        ('{"a": 1, "a": 2}', "a.json", "'a' is given twice"),
        ("a:\n\t- 1", "a.yaml", "line 2: this is not YAML"),
        ('{"a": 1,\n}', "a.json", "this is not JSON"),
        ("a: 1\n---\nb: 2", "a.yaml", "several documents"),
        ("a: &a [*a]", "a.yaml", "needs a finished &a"),
        ("a: !!python/name:len ''", "a.yaml", "is not known"),
        ("a: !degrees pi/2", "a.yaml", "plain number"),
        ("[" * 40 + "]" * 40, "a.yaml", "nested over 30"),
        ("[a]: 1", "a.yaml", "plain name"),
        ("<<: 1", "a.yaml", "takes a mapping"),
        (b"a: gr\xf6\xdfe", "a.yaml", "UTF-8"),
        (b'["gr\xf6\xdfe"]', "a.json", "UTF-8"),
        pytest.param("[" * 100_000, "a.yaml", "nest", id="deep YAML"),
        pytest.param("[" * 100_000, "a.json", "nested", id="deep JSON"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, name, words):
    with pytest.raises(LinkfitError, match=words):
        read(tmp_path, text, name)


def test_aliases_that_multiply_are_refused_at_once(tmp_path):
    lines = ["a0: &a0 [1]", *(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]" for k in range(20))]
    start = time.process_time()
    with pytest.raises(LinkfitError, match="aliases spelt out"):
        read(tmp_path, "\n".join(lines))
    assert time.process_time() - start < 0.5
