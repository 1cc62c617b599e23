"""The Visual Decathlon score (Rebuffi et al. 2017)."""

from collections.abc import Mapping

# The challenge's baseline accuracies, in percent. Matching one earns 250 points.
BASELINES = {
    "aircraft": 60.34,
    "cifar100": 82.12,
    "daimlerpedcls": 92.82,
    "dtd": 55.53,
    "gtsrb": 97.53,
    "omniglot": 87.69,
    "svhn": 96.55,
    "ucf101": 51.20,
    "vgg-flowers": 81.41,
}


def decathlon_score(accuracies: Mapping[str, float]) -> float:
    """Return the challenge's score for these accuracies (in percent, by domain).

    Each domain earns up to 1,000 points, and none if its error is twice the baseline's or more.
    """
    return sum(
        1000 * max(0.0, 1 - (100 - accuracy) / (2 * (100 - BASELINES[domain]))) ** 2
        for domain, accuracy in accuracies.items()
    )
