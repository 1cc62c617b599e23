"""`method: domainbed`: an algorithm of the user's own DomainBed checkout, unchanged."""

from epidg.methods.domainbed.method import NAME, DomainBed, bound_to

__all__ = ["NAME", "DomainBed", "bound_to"]
