"""The JSON schema that editors check study files by."""

import json
import re

import pytest
import yaml
from helpers import CHECKOUT, put
from jsonschema import Draft7Validator

from epidg.core.own_code import OwnCode
from epidg.project import SCHEMA
from epidg.study import json_schema

STORED = (CHECKOUT / SCHEMA).read_text()


def is_valid(text, rules=STORED):
    return Draft7Validator(json.loads(rules)).is_valid(yaml.safe_load(text))


def test_it_is_up_to_date():
    """If not: python docs/reference.py"""
    Draft7Validator.check_schema(json.loads(STORED))
    assert json_schema.text() == STORED


def test_the_stock_studies_and_the_manuals_examples_pass():
    texts = [file.read_text() for file in (CHECKOUT / "config/studies").glob("*.yaml")]
    for page in ("studies", "recipes", "own-data", "domainbed"):
        texts += re.findall(r"(?s)```yaml\n(.*?)```", (CHECKOUT / f"docs/{page}.md").read_text())
    validator = Draft7Validator(json.loads(STORED))
    assert not [error.message for t in texts for error in validator.iter_errors(yaml.safe_load(t))]


@pytest.mark.parametrize(
    "text",
    [
        "sedes: [0]",
        "train: {optimizer: adan}",
        "train: {steps: 0}",
        "network: {name: mlp, hiden: [8]}",
        "methods: {sam: {roh: 0.1}}",
        "methods: {mine: {method: sam, lambda_f: 1}}",
        "methods: {mine: {method: sham}}",
        "dataset: {path: a.csv, columns: {lable: y}}",
    ],
)
def test_mistakes_do_not(text):
    assert not is_valid(text)


def test_a_projects_schema_knows_its_own_methods(project):
    code = """
from epidg.methods.agg import AGG

class Own(AGG):
    class Settings(AGG.Settings):
        k: int = 1
"""
    put("methods/own.py", code)
    rules = json_schema.text(OwnCode())
    assert is_valid("methods: {own: {k: 2}}", rules)
    assert not is_valid("methods: {own: {k: many}}", rules)
