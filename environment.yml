# micromamba create --yes --file environment.yml
# conda-forge gives PyTorch for this machine's CPU or GPU. pip adds epidg, and what conda-forge lacks, such as Snakemake.
name: epidg
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11
  - pytorch>=2.11
  - torchvision>=0.26
  - dvc>=3.67
  - git
  - h5py>=3.11
  - matplotlib-base>=3.10
  - pandas>=3
  - pyarrow>=20
  - scikit-learn>=1.6
  - timm>=1.0.15
  - pip
  - pip:
      - --editable .[video]
