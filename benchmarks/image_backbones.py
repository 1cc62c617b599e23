"""Compare frozen networks as the start that `epidg new` proposes for images.

python benchmarks/image_backbones.py WORK DATA [DATA ...] [--images 600]

Each DATA is a folder of `<domain>/<class>/` images, and WORK becomes a project. A fixed random
sample of each set is trained on with each domain left out in turn, and with three seeds. Half of
each source is held out for validation, and the last checkpoint is scored on it, so that the score
chose nothing. No score on a target is read. The cost is that of predicting images on one thread.
"""

import argparse
import random
import shutil
from pathlib import Path
from time import process_time

import torch
from tabulate import tabulate

import epidg

NETWORKS = {"resnet18": "torchvision", "dinov2": "facebook/dinov2-small"}
TRAIN = {"steps": 500, "optimizer": "adam", "lr": 1e-3, "reduction": "mean", "checkpoint": "last"}
TIMED_IMAGES = 64


def copy_sample(data: Path, sample: Path, size: int) -> list[Path]:
    """Copy the same number of random images from each domain into `sample`, and list the copies."""
    domains = sorted(path for path in data.iterdir() if path.is_dir())
    copies = []
    for domain in domains:
        images = sorted(path for path in domain.glob("*/*") if path.suffix in (".jpg", ".png"))
        for image in random.Random(0).sample(images, size // len(domains)):
            copy = sample / image.relative_to(data)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copies.append(shutil.copyfile(image, copy))
    return copies


def seconds_per_image(model_file: Path, images: list[Path]) -> float:
    """Measure the CPU time that a model takes to read an image and predict its class."""
    torch.set_num_threads(1)
    model = epidg.load(model_file)
    model.predict(images[:1])  # the first call also sets things up
    start = process_time()
    model.predict(images)
    return (process_time() - start) / len(images)


def main() -> None:
    """Print the error on source validation, and the cost, of each network on each set."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--images", type=int, default=600, help="of each set")
    arguments = parser.parse_args()
    work, rows = arguments.work.resolve(), []
    for data in arguments.data:
        sample = work / "data" / data.name
        images = copy_sample(data, sample, arguments.images)
        timed = random.Random(0).sample(images, TIMED_IMAGES)
        for name, weights in NETWORKS.items():
            study = {
                "dataset": {"path": str(sample)},
                "split": {"validation": 0.5},
                "network": {"name": name, "weights": weights, "frozen": True, "top": [128]},
                "train": TRAIN,
                "methods": ["erm"],
                "seeds": [0, 1, 2],
                "keep_weights": "first_seed",
            }
            scores = epidg.run(study, name=f"{data.name}_{name}", project=work)
            errors = 100 - scores.groupby("seed").validation_accuracy.mean()
            seconds = seconds_per_image(work / scores.model.dropna().iloc[0], timed)
            error = f"{errors.mean():.1f} ± {errors.sem():.1f}"
            rows.append([data.name, len(images), name, error, f"{seconds:.3f}"])
    header = ["Set", "Images", "Network", "Validation error (%)", "CPU seconds per image"]
    print(tabulate(rows, header, "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
