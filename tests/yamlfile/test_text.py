import json

import pytest

from sgate.model.errors import InputError
from sgate.pipeline.load import load_pipeline
from sgate.yamlfile.text import MAX_FILE_BYTES
from tests.pipeline.helpers import EXAMPLE, load

SAVED = {
    "BOM": EXAMPLE.encode("utf-8-sig"),
    "CRLF": EXAMPLE.replace("\n", "\r\n").encode(),
    "CR": EXAMPLE.replace("\n", "\r").encode(),
    "UTF-16": EXAMPLE.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without BOM": EXAMPLE.encode("utf-16-be"),
    "no final line end": EXAMPLE.rstrip().encode(),
    "document marks": f"{EXAMPLE}...\n---\n".encode(),
    "tabs after colons": EXAMPLE.replace(": ", ":\t").replace("  #", "\t#").encode(),
    "trailing tabs": EXAMPLE.replace("32\n", "32\t\n").replace("warn}\n", "warn}\t\n").encode(),
    "no-break spaces": EXAMPLE.replace(": ", ":\xa0").replace("\n  ", "\n\xa0\xa0").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_means_the_same_however_it_was_saved(form, tmp_path):
    (tmp_path / "sgate.yml").write_bytes(SAVED[form])
    assert load_pipeline(tmp_path).jobs == load(EXAMPLE).jobs


def test_json_is_read_with_its_escapes():
    text = json.dumps({"stages": {"a": {"run": "echo \U0001f600", "cpus": 2, "reuse": False}}})
    (job,) = load(text).jobs
    assert (job.work.steps[0].run, job.resources.cpus, job.reuse) == ("echo \U0001f600", 2, False)


def test_another_encoding_is_named_with_its_line(tmp_path):
    (tmp_path / "sgate.yml").write_bytes(EXAMPLE.encode("latin-1"))
    with pytest.raises(InputError, match=r"sgate.yml:26: byte 0xe9 .* Save the file as UTF-8"):
        load_pipeline(tmp_path)


def test_a_huge_file_is_refused(tmp_path):
    (tmp_path / "sgate.yml").write_bytes(b"#" * (MAX_FILE_BYTES + 1))
    with pytest.raises(InputError, match="limit of 8 MB"):
        load_pipeline(tmp_path)
