"""`method: domainbed`: an algorithm of the user's own DomainBed checkout, unchanged."""

from epidg.methods.domainbed.method import DomainBed, bound_to

__all__ = ["DomainBed", "bound_to"]
