import pytest
from helpers import feature_files, plan_of, put

from epidg.errors import UserError

CLEAN = """\
dataset: {path: data/mine}
network: {name: mlp, hidden: [8]}
train:
  steps: 1000
  lr: 1e-2
methods:
  agg: {}
  epi_fcr: {lambda_f: 1.5}
"""
FILE = "config/studies/mine.yaml"


def runs_of(text):
    put(FILE, text)
    return list(plan_of().runs)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        ("# Études\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("  lr", "\tlr"),
        f"```yaml\n{CLEAN}```\n",
        CLEAN.replace("  ", "\xa0\xa0"),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("1e-2", "0.01").replace("1000", "1e3"),
        CLEAN.replace("1e-2", '"1E-2"').replace("1000", "1_000"),
        CLEAN.replace("steps", "Steps").replace("mlp", "MLP").replace("epi_fcr", "Epi-FCR"),
        CLEAN.replace("agg: {}", "agg:") + "seeds:\nprotocol: Leave-One-Out\n",
        CLEAN.replace("data/mine", r".\data\mine"),
        CLEAN + "format: 1\nsources: [WEST, north, South]\n",
    ],
    ids=range(18),
)
def test_a_study_reads_the_same_however_it_was_saved(project, saved):
    feature_files()
    assert runs_of(saved) == runs_of(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stpes", ":4: train.stpes: unknown key. Did you mean 'steps'?"),
        ("methods", "method", ":6: method: unknown key. Did you mean 'methods'?"),
        (
            "lambda_f",
            "lamda_f",
            ":8: methods.epi_fcr.lamda_f: unknown key. Did you mean 'lambda_f'",
        ),
        ("hidden", "hiden", ":2: network.hiden: unknown key. Did you mean 'hidden'?"),
        ("path", "paht", ":1: dataset.paht: unknown key. Did you mean 'path'?"),
        (
            "epi_fcr",
            "epi_frc",
            ":8: methods.epi_frc: unknown method 'epi_frc'. Did you mean 'epi_f",
        ),
        ("agg: {}", "agg: {lr: 1}", ":7: methods.agg.lr: unknown key. Write `train: {lr: ...}`"),
        ("agg: {}", "agg: {train: {lr: x}}", ":7: methods.agg.train.lr: should be a number"),
        ("agg: {}", "epi_fcr: {}", ":8: methods.epi_fcr: this key is given twice"),
        ("epi_fcr", "epi_r", ":8: methods.epi_r.lambda_f: this variant has no such term"),
        ("lambda_f: 1.5", "warmup: 1000", ":8: methods.epi_fcr.warmup: a warm-up of 1000 steps"),
        ("data/mine", "data/mien", ":1: dataset: data/mien does not exist. Put the data there"),
        ("{path: data/mine}", "data/mine", "write `dataset: {path: data/mine}`"),
        ("{path: data/mine}", "pax", ":1: dataset: unknown dataset 'pax'."),
        ("mlp, hidden: [8]", "resnet", ":2: network: unknown network 'resnet'. Did you mean 'resn"),
        ("mlp, hidden: [8]", "convnet", ":2: network: convnet takes images"),
        ("  steps: 1000\n", "", ":3: train.steps: this key is required"),
        ("1000", "yes", ":4: train.steps: should be a whole number, but is 'yes'"),
        ("1000", "0", ":4: train.steps: should be greater than or equal to 1"),
        ("1e-2", "0,01", ":5: train.lr: should be a number like 0.001"),
        ("1e-2", "nan", ":5: train.lr: should be a finite number"),
        ("[8]}", "[8}", ":2: not valid YAML"),
        ("train:", "format: 2\nnew: key\ntrain:", ":3: format: this study is for a newer epidg"),
        ("train:", "seeds: 3\ntrain:", ":3: seeds: should be a list"),
        ("train:", "seeds: [1, 1]\ntrain:", ":3: seeds: a seed is given twice"),
        ("train:", "targets: []\ntrain:", ":3: targets: should not be empty"),
        (
            "train:",
            "targets: [weat]\ntrain:",
            ":3: targets: there is no domain 'weat'. Did you mean",
        ),
        ("train:", "protocol: fixed\ntrain:", ":3: protocol: this protocol needs `sources"),
        (
            "train:",
            "sources: [north, west]\ntrain:",
            ":9: methods.epi_fcr: Epi-FCR needs 2 or more",
        ),
        ("train:", "protocol: fixed\nsources: west\ntargets: west\ntrain:", "must be unseen"),
        ("train:", f"seeds: {list(range(4000))}\ntrain:", "over the limit of 20,000"),
        ("train:", "#" * 1_000_001 + "\ntrain:", "over the limit of 1,000,000 bytes"),
        ("train:", "a: &a [*a]\ntrain:", "refers to itself"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_gets_its_place_and_its_cure(project, old, new, message):
    feature_files()
    with pytest.raises(UserError) as error:
        runs_of(CLEAN.replace(old, new, 1))
    assert str(error.value).startswith(FILE)
    assert message in str(error.value)


def test_aliases_cannot_expand_without_end(project):
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 10)}]" for n in range(1, 9)]
    with pytest.raises(UserError, match="more than 100,000 values"):
        runs_of("\n".join(["k0: &k0 x", *levels]))


def test_names_that_yaml_would_mangle_stay_names(project):
    feature_files(domains=["no", "007", "1.10"])
    runs_of(CLEAN + "targets: [no, 007, 1.10]\n")
    assert {target for [target] in plan_of().splits.values()} == {"no", "007", "1.10"}
