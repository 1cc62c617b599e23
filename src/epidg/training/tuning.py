"""Choose how a run computes on this device. None of it changes more than the rounding."""

import torch

from epidg.methods import Method
from epidg.networks import NetworkSettings
from epidg.training import devices
from epidg.training.settings import TrainSettings
from epidg.training.speed import convolutions, winograd
from epidg.training.speed.compiling import Compiler


def tune(
    method: Method, network: NetworkSettings, settings: TrainSettings, device: torch.device
) -> tuple[TrainSettings, str, Compiler]:
    """Choose a run's speed options for its device, and apply them to the method's modules.

    It sets the memory layout, the way to convolve and cuDNN's benchmark mode. It returns the
    settings with `micro_batch` filled in, the precision, and the Compiler.
    """
    # DomainBed's algorithms call `view`, which may need the usual memory layout.
    if device.type != "mps" and not method.is_domainbed:
        method.to(memory_format=torch.channels_last)
    large = network.trains_large and not (method.fits_once or method.is_domainbed)
    precision = devices.precision_for(settings.precision, device, large)
    micro_batch = network.cpu_micro_batch(precision) if large and device.type == "cpu" else None
    if large and device.type == "cpu" and settings.compile != "true":
        with_winograd = winograd.pays(device, precision, settings.winograd)
        convolutions.speed_up(method, with_winograd)
        if micro_batch and with_winograd:
            micro_batch = max(micro_batch, winograd.PIXELS // network.image_size**2)
    # Choosing kernels by timing them can change the rounding, so a deterministic run does not.
    may_time = device.type == "cuda" and not torch.are_deterministic_algorithms_enabled()
    torch.backends.cudnn.benchmark = may_time  # a run has few shapes, so trying kernels pays
    trial = settings.compile == "auto" and may_time
    settings = settings.model_copy(update={"micro_batch": settings.micro_batch or micro_batch})
    return settings, precision, Compiler(method, device, settings.compile == "true", trial)
