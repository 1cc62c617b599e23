"""Written for our tests, with DomainBed's interface and the habits of its algorithms."""

import copy
import random

import numpy as np
import torch
from domainbed import networks
from domainbed.lib.tools import Smoothed
from torch.nn.functional import cross_entropy

ALGORITHMS = ["Plain", "Restless", "Forgetful", "Widening"]


class Plain(torch.nn.Module):
    def __init__(self, input_shape, num_classes, num_domains, hparams):
        super().__init__()
        self.hparams, self.shape = hparams, input_shape
        self.body = networks.Featurizer(input_shape, hparams)
        self.top = networks.Classifier(self.body.n_outputs, num_classes)
        self.both = torch.nn.Sequential(self.body, self.top)
        self.adam = torch.optim.Adam(
            self.both.parameters(), hparams["lr"], weight_decay=hparams["weight_decay"]
        )

    def update(self, minibatches, unlabeled=None):
        x, y = map(torch.cat, zip(*minibatches, strict=True))
        self.adam.zero_grad()
        (loss := cross_entropy(self.predict(x), y)).backward()
        self.adam.step()
        return {"loss": loss.item(), "remark": "no number"}

    def predict(self, x):
        return self.both(x)


class Restless(Plain):
    """It keeps state wherever a `state_dict` does not look."""

    def __init__(self, input_shape, num_classes, num_domains, hparams):
        super().__init__(input_shape, num_classes, num_domains, hparams)
        self.register_buffer("shares", torch.empty(0))
        self.extra_heads = [torch.nn.Linear(self.body.n_outputs, num_classes).cuda()]
        self.optimizers = [torch.optim.SGD(self.extra_heads[0].parameters(), 0.1, momentum=0.9)]
        self.slowing = torch.optim.lr_scheduler.LambdaLR(self.adam, lambda n: 1 / (1 + self.calls))
        self.smoothed, self.noise = Smoothed(), np.random.default_rng(0)

    calls = 0

    def update(self, minibatches, unlabeled=None):
        self.calls += 1
        if self.calls == self.hparams["switch_at"]:
            self.teacher = copy.deepcopy(self.both).requires_grad_(False)
            self.adam = torch.optim.RMSprop(self.both.parameters(), np.float64(1e-3))
        if not len(self.shares):
            self.shares = torch.ones(len(minibatches)).cuda()
        self.shares[random.randrange(len(minibatches))] *= 1.1
        x, y = map(torch.cat, zip(*minibatches, strict=True))
        x = x.view(len(x), -1).view_as(x) * np.random.uniform(0.9, 1.1) + self.noise.normal() / 10
        logits = self.predict(x) + self.extra_heads[0](self.body(x))
        loss = cross_entropy(logits, y) * self.shares.mean()
        loss = loss + self.hparams["pull"] * (logits - self.smoothed(logits)).square().mean()
        if hasattr(self, "teacher"):
            loss = loss + (logits - self.teacher(x)).square().mean()
        self.adam.zero_grad()  # the extra head's gradients pile up
        loss.backward()
        torch.nn.utils.parameters_to_vector(self.both.parameters())  # needs the usual layout
        for optimizer in (self.adam, *self.optimizers, self.slowing):
            optimizer.step()
        return {"loss": loss, "calls": self.calls}


class Forgetful(Plain):
    def update(self, minibatches, unlabeled=None):
        self.shift = torch.arange(3.0)
        return super().update(minibatches)

    def predict(self, x):
        return self.both(x) + getattr(self, "shift", 0)


class Widening(Plain):
    def __init__(self, input_shape, num_classes, num_domains, hparams):
        super().__init__((input_shape[0] + 1, *input_shape[1:]), num_classes, num_domains, hparams)


class Noisy(Plain):
    def predict(self, x):
        return self.both(x + torch.randn_like(x) * torch.ones(1).cuda())
